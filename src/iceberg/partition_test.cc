#include "iceberg/partition.h"

#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <gtest/gtest.h>

#include <limits>
#include <ranges>

#include "base/arrow_status.h"
#include "base/error.h"
#include "iceberg/table.h"
#include "iceberg/transform.h"
#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

using namespace std::string_literals;

Schema SchemaOf(const std::vector<std::pair<std::string, std::string>>& columns) {
  Schema schema;
  for (const auto& [name, type] : columns) schema.fields.push_back({name, Type::Parse(type)});
  return AssignFieldIds(schema);
}

std::shared_ptr<arrow::RecordBatch> BatchOf(const Schema& schema,
                                            const std::vector<std::string>& columns) {
  arrow::ArrayVector arrays;
  for (const auto& [field, json] : std::views::zip(schema.fields, columns)) {
    arrays.push_back(Ok(arrow::json::ArrayFromJSONString(ToArrow(field.type), json)));
  }
  return arrow::RecordBatch::Make(ToArrow(schema), arrays.front()->length(), arrays);
}

// The partition value of one cell, given as JSON, of a column "c".
Value Apply(const std::string& term, const std::string& type, const std::string& cell) {
  const Schema schema = SchemaOf({{"c", type}});
  const PartitionSpec spec = ParsePartitionSpec(std::vector{term}, schema);
  return SplitByPartition(spec, schema, *BatchOf(schema, {"[" + cell + "]"})).at(0).partition.at(0);
}

std::string Int(int32_t number) { return ToBytes(number); }

TEST(PartitionTest, BucketsByTheHashesInTheSpec) {
  const std::vector<std::tuple<std::string, std::string, int32_t>> vectors = {
      {"int", "34", 2017239379},
      {"long", "34", 2017239379},
      {"decimal(4, 2)", R"("14.20")", -500754589},
      {"date", "17486", -653330422},
      {"time", "81068000000", -662762989},
      {"timestamp", R"("2017-11-16T22:31:08")", -2047944441},
      {"timestamptz", "1510871468000001", -1207196810},
      {"string", R"("iceberg")", 1210000089},
      {"binary", R"("\u0000\u0001\u0002\u0003")", -188683207},
  };
  constexpr int32_t kMost = std::numeric_limits<int32_t>::max();
  for (const auto& [type, cell, hash] : vectors) {
    EXPECT_EQ(Apply("bucket(2147483647, c)", type, cell), Int(hash & kMost)) << type;
    EXPECT_EQ(Apply("bucket(7, c)", type, cell), Int((hash & kMost) % 7)) << type;
  }
  Transformer uuids({.transform = Transform::kBucket, .width = kMost}, TypeKind::kUuid);
  EXPECT_EQ(uuids.Apply("\xf7\x9c\x3e\x09\x67\x7c\x4b\xbd\xa4\x79\x3f\x34\x9c\xb7\x85\xe7"),
            Int(1488055340));
}

TEST(PartitionTest, TimesRoundDown) {
  for (const char* term : {"year(c)", "month(c)", "day(c)", "hour(c)"}) {
    EXPECT_EQ(Apply(term, "timestamp", "0"), Int(0)) << term;
    EXPECT_EQ(Apply(term, "timestamptz", "-1"), Int(-1)) << term;
    EXPECT_EQ(Apply(term, "timestamp", "null"), std::nullopt) << term;
  }
  EXPECT_EQ(Apply("hour(c)", "timestamp", R"("2017-11-16T22:31:08")"), Int(17486 * 24 + 22));
  EXPECT_EQ(Apply("day(c)", "date", "17486"), Int(17486));
  EXPECT_EQ(Apply("month(c)", "date", "17486"), Int(47 * 12 + 10));
  EXPECT_EQ(Apply("year(c)", "date", "-365"), Int(-1));
  EXPECT_EQ(Apply("year(c)", "date", "-366"), Int(-2));
  EXPECT_EQ(Apply("month(c)", "date", "2147483647"), Int((5881580 - 1970) * 12 + 6));
}

TEST(PartitionTest, TruncatesDownAndByCodePoint) {
  EXPECT_EQ(Apply("truncate(10, c)", "int", "19"), Int(10));
  EXPECT_EQ(Apply("truncate(10, c)", "int", "-1"), Int(-10));
  EXPECT_EQ(Apply("truncate(10, c)", "long", "-10"), ToBytes(int64_t{-10}));
  EXPECT_EQ(Apply("truncate(50, c)", "decimal(9, 2)", R"("10.65")"), EncodeDecimal(1050));
  EXPECT_EQ(Apply("truncate(50, c)", "decimal(38, 2)", R"("-0.01")"), EncodeDecimal(-50));
  EXPECT_EQ(Apply("truncate(3, c)", "string", R"("aä😀b")"), "aä😀");
  EXPECT_EQ(Apply("truncate(3, c)", "string", R"("ä")"), "ä");
  EXPECT_EQ(Apply("truncate(2, c)", "binary", R"("aä")"), "a\xc3");
}

TEST(PartitionTest, IdentityGivesTheSingleValueForm) {
  EXPECT_EQ(Apply("c", "boolean", "true"), "\1");
  EXPECT_EQ(Apply("c", "long", "-2"), "\xfe\xff\xff\xff\xff\xff\xff\xff");
  EXPECT_EQ(Apply("c", "decimal(20, 2)", R"("0.00")"), "\0"s);
  EXPECT_EQ(Apply("c", "decimal(20, 2)", R"("1.28")"), "\0\x80"s);
  EXPECT_EQ(Apply("c", "decimal(20, 2)", R"("-1.28")"), "\x80");
}

TEST(PartitionTest, GroupsTheRowsOfASliceByAllFields) {
  const Schema schema = SchemaOf({{"a", "string"}, {"b", "string"}});
  const auto rows = BatchOf(schema, {R"(["cut", "xy", "x", "", null, "xy", "xy"])",
                                     R"(["cut", "z", "yz", "", "", "z", "z"])"});
  const auto groups = SplitByPartition(ParsePartitionSpec(std::vector{"a"s, "b"s}, schema), schema,
                                       *rows->Slice(1));
  ASSERT_EQ(groups.size(), 4);
  EXPECT_EQ(groups[0].partition, (Partition{"xy", "z"}));
  EXPECT_EQ(groups[0].rows, (std::vector<uint32_t>{0, 4, 5}));
  EXPECT_EQ(groups[2].partition, (Partition{"", ""}));
  EXPECT_EQ(groups[3].partition, (Partition{std::nullopt, ""}));

  const auto all = SplitByPartition({}, schema, *rows->Slice(5));
  ASSERT_EQ(all.size(), 1);
  EXPECT_EQ(all[0].rows, (std::vector<uint32_t>{0, 1}));
}

TEST(PartitionTest, TakesAnyColumnNameAndAvoidsTheOthers) {
  const Schema schema =
      SchemaOf({{"at", "date"}, {"at_day", "int"}, {"a, \"b\")", "int"}, {"f(x)", "int"}});
  const std::vector terms = {"day(at)"s, R"x( bucket( 4 , "a, ""b"")" ))x"s, "f(x)"s, "\"at\""s};
  const PartitionSpec expected = {
      {FieldId{1}, FieldId{1000}, "at_day_", Transform::kDay},
      {FieldId{3}, FieldId{1001}, "a, \"b\")_bucket_4", Transform::kBucket, 4},
      {FieldId{4}, FieldId{1002}, "f(x)"},
      {FieldId{1}, FieldId{1003}, "at"}};
  EXPECT_EQ(ParsePartitionSpec(terms, schema), expected);
}

TEST(PartitionTest, RefusesBadTermsWithARemedy) {
  const Schema schema = SchemaOf({{"i", "int"},
                                  {"d", "date"},
                                  {"f", "double"},
                                  {"l", "list<int>"},
                                  {"u", "uuid"},
                                  {"n", "decimal(2, 0)"}});
  for (const std::string term :
       {"", "nope", "day(nope)", "week(d)", "day(d", "bucket(i)", "bucket(0, i)", "bucket(4x, i)",
        "bucket(9999999999, i)", "f", "bucket(4, f)", "l", "u", "hour(d)", "day(i)",
        "truncate(4, d)", "truncate(1000, n)", "i", "month(d)"}) {
    try {
      ParsePartitionSpec(std::vector{"i"s, "year(d)"s, term}, schema);
      ADD_FAILURE() << term;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kConfig) << term;
      EXPECT_TRUE(std::string(error.what()).starts_with("partition_by '" + term + "'")) << term;
      EXPECT_NE(error.remedy(), "") << term;
    }
  }
}

}  // namespace
}  // namespace headwater::iceberg
