#include "sql/database.h"

#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <format>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/temporary_folder.h"

namespace headwater {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A table whose every part is the same batch.
TableScan Repeat(Schema schema, const arrow::ArrayVector& columns, size_t parts = 1) {
  const auto batch = arrow::RecordBatch::Make(ToArrow(schema), columns[0]->length(), columns);
  return {.schema = std::move(schema),
          .parts = parts,
          .open = [batch](size_t, std::span<const int> wanted) -> TableScan::NextBatch {
            auto rows = Ok(batch->SelectColumns({wanted.begin(), wanted.end()}));
            return [rows]() mutable { return std::exchange(rows, nullptr); };
          }};
}

std::shared_ptr<arrow::Array> Column(const Type& type, const std::string& json) {
  return Ok(arrow::json::ArrayFromJSONString(ToArrow(type), json));
}

std::string Value(Database& database, const std::string& sql) {
  return Ok(database.Prepare(sql).Run().next()->column(0)->GetScalar(0))->ToString();
}

Error Failure(Database& database, const std::string& sql) {
  try {
    const QueryResult result = database.Prepare(sql).Run();
    while (result.next()) {
    }
  } catch (const Error& error) {
    return error;
  }
  return {ErrorKind::kBug, "it succeeded"};
}

TEST(Database, EveryTypeArrivesAsItself) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"boolean", "true", "BOOLEAN true"},
      {"int", "-1", "INTEGER -1"},
      {"long", "9007199254740993", "BIGINT 9007199254740993"},
      {"float", "0.5", "FLOAT 0.5"},
      {"double", "0.1", "DOUBLE 0.1"},
      {"decimal(4, 2)", R"("-1.28")", "DECIMAL(4,2) -1.28"},
      {"decimal(38, 1)", R"("12345678901234567890.5")", "DECIMAL(38,1) 12345678901234567890.5"},
      {"date", "1", "DATE 1970-01-02"},
      {"time", "1", "TIME 00:00:00.000001"},
      {"timestamp", "0", "TIMESTAMP 1970-01-01 00:00:00"},
      {"timestamptz", "0", "TIMESTAMP WITH TIME ZONE 1970-01-01 00:00:00+00"},
      {"string", R"("é")", "VARCHAR é"},
      {"binary", R"("ab")", "BLOB ab"},
      {"uuid", R"("0123456789abcdef")", "UUID 30313233-3435-3637-3839-616263646566"},
      {"list<uuid>", R"(["0123456789abcdef", null])",
       "UUID[] [30313233-3435-3637-3839-616263646566, NULL]"}};
  Database database;
  for (const auto& [name, json, expected] : cases) {
    const Type type = Type::Parse(name);
    database.AddTable({"main", name}, Repeat({{{"v", type}}}, {Column(type, "[" + json + "]")}));
    EXPECT_EQ(Value(database, "select typeof(v) || ' ' || v::text from " + QuoteIdentifier(name)),
              expected);
  }
}

TEST(Database, LongSlicedBatchesKeepTheirNullsAndLists) {
  Database database;
  const std::string values =
      "select if(i % 3 = 0, null, i) as n, if(i % 5 = 0, null, i % 2 = 0) as b, "
      "if(i % 7 = 0, null, repeat('x', i % 20)) as s, if(i % 11 = 0, null, "
      "[if((i + j) % 3 = 0, null, repeat('y', j * 4)) for j in range(i % 6)]) as l "
      "from range(7000) t(i)";
  const Schema schema{{{"n", Type::Parse("long")},
                       {"b", Type::Parse("boolean")},
                       {"s", Type::Parse("string")},
                       {"l", Type::Parse("list<string>")}}};
  const QueryResult made = database.Prepare(values).Run();
  arrow::RecordBatchVector batches;
  while (auto batch = made.next()) batches.push_back(batch);
  const auto rows = Ok(arrow::ConcatenateRecordBatches(batches))->Slice(3);
  database.AddTable({"main", "t"}, Repeat(schema, rows->columns()));

  const QueryResult read = database.Prepare("from t").Run();
  batches.clear();
  while (auto batch = read.next()) batches.push_back(batch);
  EXPECT_TRUE(Ok(arrow::ConcatenateRecordBatches(batches))->Equals(*rows));
}

TEST(Database, ReadsEveryPartOnceAndOnlyTheColumnsAskedFor) {
  const Type type = Type::Parse("int");
  TableScan scan =
      Repeat({{{"a", type}, {"A", type}}}, {Column(type, "[1, 2]"), Column(type, "[10, 20]")}, 50);
  scan.open = [open = scan.open](size_t part, std::span<const int> columns) {
    EXPECT_THAT(columns, testing::SizeIs(1));
    return open(part, columns);
  };
  Database database({.threads = 4});
  database.AddTable({"my \"raw\"", "t.1"}, scan);
  EXPECT_EQ(Value(database, R"(select sum(A_1) from "my ""raw"""."t.1")"), "1500");
  EXPECT_EQ(Value(database, R"(select count(*) from "my ""raw"""."t.1")"), "100");
}

TEST(Database, APreparedQueryReadsAfreshEachTime) {
  const Type type = Type::Parse("int");
  int reads = 0;
  TableScan scan{.schema = {{{"v", type}}}};
  scan.open = [&](size_t part, std::span<const int> columns) {
    return Repeat(scan.schema, {Column(type, std::format("[{}]", ++reads))}).open(part, columns);
  };
  Database database;
  database.AddTable({"main", "t"}, scan);
  const PreparedQuery query = database.Prepare("from t");
  const auto read = [&] { return Ok(query.Run().next()->column(0)->GetScalar(0))->ToString(); };
  EXPECT_THAT((std::vector{read(), read()}), ElementsAre("1", "2"));
}

TEST(Database, AScanErrorArrivesUnchanged) {
  Database database;
  database.AddTable({"main", "t"},
                    {.schema = {{{"v", Type::Parse("int")}}},
                     .open = [](size_t, std::span<const int>) -> TableScan::NextBatch {
                       throw Error(ErrorKind::kTransient, "cannot read", "Try again.");
                     }});
  const Error error = Failure(database, "from t");
  EXPECT_EQ(error.kind(), ErrorKind::kTransient);
  EXPECT_EQ(error.remedy(), "Try again.");
}

TEST(Database, AnErrorAfterManyRowsIsNotTakenForTheEnd) {
  Database database;
  const Error error =
      Failure(database, "select if(i < 900000, i, error('late')) from range(1000000) t(i)");
  EXPECT_EQ(error.kind(), ErrorKind::kInput);
  EXPECT_THAT(error.what(), HasSubstr("late"));
}

TEST(Database, ReachesNoFileAndNoSetting) {
  const TemporaryFolder folder;
  Database database;
  EXPECT_THAT(
      Failure(database, std::format("copy (select 1) to '{}/x'", folder.path().string())).what(),
      HasSubstr("disabled"));
  EXPECT_THAT(Failure(database, "set threads = 9").what(), HasSubstr("locked"));
}

TEST(Database, SpillsWhatDoesNotFitAndCleansUp) {
  const TemporaryFolder folder;
  const std::string sort = "select md5(i::text) from range(1500000) t(i) order by 1";
  create_directories(folder.path() / "spill-of-a-crash" / "rows");
  {
    Database database({.memory_limit = 48 * kMiB, .spill_dir = folder.path()});
    EXPECT_THAT(Value(database, sort), testing::StartsWith("0000"));
    Database({.spill_dir = folder.path()}).Execute("select 1");
    EXPECT_FALSE(is_empty(folder.path()));
  }
  EXPECT_TRUE(is_empty(folder.path()));
  Database database({.memory_limit = 48 * kMiB});
  EXPECT_THAT(Failure(database, sort).remedy(), HasSubstr("memory_limit"));
}

}  // namespace
}  // namespace headwater
