#include "api/starter_config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "base/temporary_folder.h"
#include "pipeline/config.h"

namespace headwater::api {
namespace {

Config ReadBack(const StarterConfig& starter) {
  const TemporaryFolder folder;
  std::ofstream(folder.path() / "headwater.yaml") << starter.ToYaml();
  return LoadConfig(folder.path() / "headwater.yaml");
}

TEST(StarterConfig, AnyNameIsReadBackExactly) {
  StarterConfig starter{.url = "host=h dbname='${a}'"};
  for (const char* name :
       {"a.b", "say \"hi\"", "it's", "${HOME}", "$${x}", "$$", "a: b #c", "*", "back\\slash",
        "two\nlines\r", " pad ", "Über", "“q”", "null", "{a, b}", "end\u00A0", "\u0085\u2028"}) {
    starter.tables.push_back({{name, name}});
  }
  const Config config = ReadBack(starter);
  const HostOptions& database = config.sources.at(0).hosts.at(0).database;
  EXPECT_EQ(std::get<postgres::SourceOptions>(database).login.url, starter.url);
  ASSERT_EQ(config.tables.size(), starter.tables.size());
  for (size_t at = 0; at < config.tables.size(); ++at) {
    const TableName& name = starter.tables[at].name;
    EXPECT_EQ(config.tables[at].source_table.exact(), name) << name.name;
    EXPECT_EQ(config.tables[at].name.name, name.schema + "_" + name.name);
  }
}

TEST(StarterConfig, LakeNamesAreUniqueWhateverTheirCase) {
  std::vector<std::string> names;
  const Config config =
      ReadBack({.url = "db", .tables = {{{"a", "b"}}, {{"public", "a_b"}}, {{"public", "A_b"}}}});
  names.reserve(config.tables.size());
  for (const TableConfig& table : config.tables) names.push_back(table.name.ToString());
  EXPECT_THAT(names, testing::ElementsAre("raw.a_b_3", "raw.a_b", "raw.A_b_2"));
}

TEST(StarterConfig, ARefusedTableIsOnlyAComment) {
  const Error refusal(ErrorKind::kInput, "x\ny: has no key", "Add\rone.");
  const StarterConfig starter{.url = "db", .tables = {{{"public", "x\ny"}, refusal}}};
  EXPECT_THAT(starter.ToYaml(), testing::HasSubstr("# y: has no key"));
  EXPECT_TRUE(ReadBack(starter).tables.empty());
}

}  // namespace
}  // namespace headwater::api
