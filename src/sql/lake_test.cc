#include "sql/lake.h"

#include <arrow/api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/temporary_folder.h"

namespace headwater {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class LakeTest : public testing::Test {
 protected:
  int64_t CountRows(const std::string& sql) {
    const Lake lake{.tables = {{"raw", "Users"}, {"raw", "orders"}, {"raw", "later"}},
                    .open = [this](const TableName& table) -> std::optional<TableScan> {
                      opened_.push_back(table.name);
                      if (table.name == "later") return std::nullopt;
                      return TableScan{.schema = {{{"id", Type::Parse("int")}}}, .parts = 0};
                    },
                    .cache_dir = folder_.path()};
    const QueryResult result = QueryLake(lake, sql);
    int64_t rows = 0;
    while (const auto batch = result.next()) rows += batch->num_rows();
    return rows;
  }

  Error Failure(const std::string& sql) {
    try {
      CountRows(sql);
    } catch (const Error& error) {
      return error;
    }
    return {ErrorKind::kBug, "it succeeded"};
  }

  TemporaryFolder folder_;
  std::vector<std::string> opened_;
};

TEST_F(LakeTest, OpensOnlyWhatIsNamedAndThatOnce) {
  EXPECT_EQ(CountRows("with u as (from raw.users) select 'raw.orders', count(*) from u "
                      "where id in (from RAW.\"Users\");"),
            1);
  EXPECT_THAT(opened_, ElementsAre("Users"));
}

TEST_F(LakeTest, DescribesExplainsAndListsTables) {
  EXPECT_EQ(CountRows("describe raw.orders"), 1);
  EXPECT_EQ(CountRows("explain select * from raw.orders"), 1);
  EXPECT_EQ(CountRows("show all tables"), 2);
  EXPECT_EQ(CountRows("from information_schema.tables"), 2);
}

TEST_F(LakeTest, RefusesWhatDoesNotRead) {
  for (const char* sql : {"create table t (a int)", "select 1; drop view raw.orders",
                          "explain analyze create table t (a int)", "install httpfs"}) {
    EXPECT_STREQ(Failure(sql).what(), "a query can only read") << sql;
  }
  EXPECT_THAT(Failure("select 1; select 2").what(), HasSubstr("2 statements"));
  EXPECT_THAT(Failure("").what(), HasSubstr("0 statements"));
}

TEST_F(LakeTest, SaysWhatIsWrong) {
  EXPECT_THAT(Failure("from raw.later").what(), HasSubstr("not been created yet"));
  EXPECT_THAT(Failure("from raw.user").remedy(), HasSubstr("raw.Users, raw.orders"));
  EXPECT_THAT(Failure("selec 1").what(), HasSubstr("syntax error"));
  EXPECT_EQ(Failure("select 1::variant").kind(), ErrorKind::kConfig);
  EXPECT_EQ(Failure("select nope from raw.orders").kind(), ErrorKind::kConfig);
}

}  // namespace
}  // namespace headwater
