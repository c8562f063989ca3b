#include "model/table_pattern.h"

#include <gtest/gtest.h>

namespace headwater {
namespace {

TEST(TablePattern, AStarStandsForAnyTextUnlessItIsQuoted) {
  const TablePattern pattern = TablePattern::Parse(R"(s*d*.a"*"*)");
  EXPECT_TRUE(pattern.Matches({"sd", "a*"}));
  EXPECT_TRUE(pattern.Matches({"shard.1", "a*b"}));
  EXPECT_FALSE(pattern.Matches({"shard", "ab"}));
  EXPECT_FALSE(pattern.Matches({"Shard", "a*"}));
  EXPECT_FALSE(TablePattern::Parse("s.ab*ba").Matches({"s", "aba"}));
  EXPECT_EQ(TablePattern::Parse(pattern.ToString()), pattern);
  EXPECT_FALSE(TablePattern::Parse(R"(s."*")").varies());
  EXPECT_EQ(TablePattern::Parse("raw.crm_*").Fill("a.b"), (TableName{"raw", "crm_a.b"}));
}

}  // namespace
}  // namespace headwater
