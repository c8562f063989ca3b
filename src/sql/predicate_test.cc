#include "sql/predicate.h"

#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "base/arrow_status.h"
#include "base/error.h"

namespace headwater {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

// One digit for each value of the column c.
std::string Judge(const std::string& condition, std::string_view type, const std::string& values) {
  const Schema schema{.fields = {{"c", Type::Parse(type)}}};
  ParseCondition(condition);
  const auto column = Ok(arrow::json::ArrayFromJSONString(ToArrow(Type::Parse(type)), values));
  std::string digits;
  for (const bool verdict :
       Predicate(condition, schema)
           .Evaluate(arrow::RecordBatch::Make(ToArrow(schema), column->length(), {column}))) {
    digits += verdict ? '1' : '0';
  }
  return digits;
}

std::set<std::string> Mentions(const std::string& condition) {
  std::set<std::string> names;
  for (const auto& [name, is_cast] : ParseCondition(condition)) {
    names.insert(name + (is_cast ? " cast" : ""));
  }
  return names;
}

TEST(Predicate, FindsTheColumnsWithoutATable) {
  EXPECT_THAT(Mentions(R"(A > 1 and "b c"::int in (d, 2) or e.lower() = 'f' -- g)"),
              ElementsAre("A", "b c cast", "d", "e"));
  EXPECT_THAT(Mentions("list_filter(a, x -> x > b) = [y for y in c] and (d->'k') is null"),
              ElementsAre("a", "b", "c", "d"));
}

TEST(Predicate, SeesRealTypesAndTakesNullForNo) {
  EXPECT_EQ(Judge("C > 1", "int", "[1, 2, null]"), "010");
  EXPECT_EQ(Judge("c = '61626364-6566-6768-696a-6b6c6d6e6f70'", "uuid",
                  R"(["abcdefghijklmnop", "abcdefghijklmnoq"])"),
            "10");
  EXPECT_EQ(Judge("c >= '1970-01-02' and hour(c) = 0", "timestamptz", "[86399999999, 86400000000]"),
            "01");
  EXPECT_EQ(Judge("'b' in c", "list<string>", R"([["a", "b"], [], null])"), "100");
  EXPECT_EQ(Judge("c->>'k' = 'v'", "string", R"(["{\"k\": \"v\"}", "{}"])"), "10");
  EXPECT_EQ(Judge("c <> 'x' and c::int > 1", "string", R"(["x", "2"])"), "01");
}

TEST(Predicate, JudgesBatchAfterBatchInOrder) {
  const Schema schema{.fields = {{"n", {.kind = TypeKind::kInt}}}};
  Predicate predicate("n % 3 = 0", schema);
  for (const int rows : {5000, 0, 7}) {
    arrow::Int32Builder numbers;
    std::vector<bool> expected;
    for (int n = 0; n < rows; ++n) {
      Ok(numbers.Append(n));
      expected.push_back(n % 3 == 0);
    }
    EXPECT_EQ(
        predicate.Evaluate(arrow::RecordBatch::Make(ToArrow(schema), rows, {Ok(numbers.Finish())})),
        expected);
  }
}

TEST(Predicate, NeedsNoColumn) {
  const auto rows = arrow::RecordBatch::Make(arrow::schema({}), 2, arrow::ArrayVector());
  EXPECT_THAT(Predicate("1 = 1", {}).Evaluate(rows), ElementsAre(true, true));
  EXPECT_THAT(Predicate("false", {}).Evaluate(rows), ElementsAre(false, false));
}

TEST(Predicate, RefusesAllButOneStableCondition) {
  const std::map<std::string, std::string> causes = {
      {"c >", "single expression"},
      {"c > 1, c < 2", "single expression"},
      {"true; select true", "single expression"},
      {"true from source", "single expression"},
      {"true) or (true", "single expression"},
      {"c in (select 1)", "subquery"},
      {"c = any(select 1)", "subquery"},
      {"columns(*) > 1", "must be named"},
      {"c = $1", "parameter"},
      {"sum(c) > 1", "aggregate"},
      {"row_number() over () = 1", "window"},
      {"unnest([true, false])", "UNNEST"},
      {"c + 1", "not a boolean"},
      {"nonesuch(c)", "nonesuch"},
      {"Random() < 0.5", "random()"},
      {"to_timestamp(c) > now()", "now()"},
      {"to_timestamp(c) > ago(interval 1 day)", "ago()"},
      {"age(to_timestamp(c)) < interval 1 day", "age()"},
      {"to_timestamp(c) > current_localtimestamp()", "current_localtimestamp()"}};
  for (const auto& [condition, cause] : causes) {
    EXPECT_THAT([&] { Judge(condition, "int", "[1]"); }, ThrowsMessage<Error>(HasSubstr(cause)))
        << condition;
  }
}

TEST(Predicate, FailsWithoutQuotingTheValue) {
  EXPECT_THAT([] { Judge("c::int > 0", "string", R"(["secret"])"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("Conversion Error"), Not(HasSubstr("secret")))));
}

}  // namespace
}  // namespace headwater
