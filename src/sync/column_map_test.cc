#include "sync/column_map.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>

#include "base/error.h"

namespace headwater {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Column {
  int64_t id = 0;
  std::string name;
  std::string type = "int";
};

class ColumnMapTest : public testing::Test {
 protected:
  // The shard now has a key `id` and these columns. Returns the lake's, as "name:type<former".
  std::string Change(const std::string& shard, const std::vector<Column>& columns) {
    ColumnMap map{.columns = {{1, "id", Type::Parse("int")}}, .key = {"id"}};
    for (const auto& [id, name, type] : columns)
      map.columns.push_back({id, name, Type::Parse(type)});
    std::vector<Peer> peers;
    for (const auto& [name, has] : maps) {
      if (name != shard)
        peers.push_back({name, &has, waits.contains(name) ? &waits[name] : nullptr});
    }
    waits[shard] = map;
    fit = FitColumns(lake, {shard, map, maps.contains(shard) ? &maps[shard] : nullptr, true, peers,
                            keeps_columns});
    waits.erase(shard);
    for (auto& [name, has] : maps) has.RenameInLake(fit.renames);
    maps[shard] = fit.map;
    lake = fit.lake.columns;
    std::string text;
    for (size_t at = 1; at < lake.fields.size(); ++at) {
      text += std::format("{}{}:{}<{}", at == 1 ? "" : " ", lake.fields[at].name,
                          lake.fields[at].type.ToString(), fit.lake.former_names[at]);
    }
    return text;
  }

  void Start(const std::vector<Column>& columns) {
    Change("a", columns);
    Change("b", columns);
    EXPECT_FALSE(fit.changes_lake);
  }

  Schema lake;
  std::map<std::string, ColumnMap> maps;
  std::map<std::string, ColumnMap> waits;
  ColumnFit fit;
  bool keeps_columns = false;
};

TEST_F(ColumnMapTest, AddsWithTheFirstShardAndRenamesAndDropsWithTheLast) {
  Start({{2, "x"}, {3, "y"}});
  EXPECT_EQ(Change("a", {{2, "z"}, {4, "n"}}), "x:int<x y:int<y n:int<");
  EXPECT_EQ(Change("b", {{2, "z"}, {7, "n"}}), "z:int<x n:int<n");
  EXPECT_FALSE(fit.needs_copy || fit.all_need_copies);
}

TEST_F(ColumnMapTest, ANameThatIsStillInUseIsTakenOverLater) {
  Start({{2, "v"}});
  EXPECT_EQ(Change("a", {{2, "w"}, {3, "v"}}), "v:int<v v_2:int<");
  EXPECT_EQ(Change("b", {{2, "w"}, {3, "v"}}), "w:int<v v:int<v_2");
}

TEST_F(ColumnMapTest, AColumnThatIsDroppedAndAddedAgainKeepsNoOldValue) {
  Start({{2, "v"}});
  Change("a", {});
  EXPECT_EQ(Change("a", {{3, "v"}}), "v:int<v");
  EXPECT_TRUE(fit.needs_copy);
  maps.erase("b");
  EXPECT_EQ(Change("a", {{4, "v"}}), "v:int<");
}

TEST_F(ColumnMapTest, AShardThatJoinsInTheMiddleOfARenameMakesNoLastingSecondColumn) {
  Change("a", {{2, "x"}});
  EXPECT_EQ(Change("b", {{2, "y"}}), "x:int<x y:int<");
  EXPECT_EQ(Change("a", {{2, "y"}}), "y:int<y");
  EXPECT_TRUE(fit.needs_copy);
}

TEST_F(ColumnMapTest, WidensAtOnceAndReplacesOnceAllAgree) {
  Start({{2, "v"}});
  EXPECT_EQ(Change("a", {{2, "v", "long"}}), "v:long<v");
  EXPECT_EQ(Change("b", {{2, "v"}}), "v:long<v");
  EXPECT_THAT([&] { Change("a", {{2, "v", "string"}}); },
              ThrowsMessage<Error>(HasSubstr("string in a, and int in b")));
  EXPECT_EQ(Change("b", {{2, "v", "string"}}), "v:string<");
  EXPECT_TRUE(fit.all_need_copies);
  EXPECT_EQ(Change("a", {{2, "v", "string"}}), "v:string<v");
}

TEST_F(ColumnMapTest, ALogOfChangesLosesNoColumn) {
  keeps_columns = true;
  Change("a", {{2, "x"}, {3, "y"}});
  EXPECT_EQ(Change("a", {{3, "y", "string"}}), "x:int<x y:string< y_2:int<y");
  EXPECT_EQ(Change("a", {{3, "y", "string"}}), "x:int<x y:string<y y_2:int<y_2");
  EXPECT_FALSE(fit.changes_lake);
}

}  // namespace
}  // namespace headwater
