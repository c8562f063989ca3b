#include "codec/row_builder.h"

#include <arrow/api.h>
#include <gtest/gtest.h>

#include <format>
#include <random>

#include "base/error.h"
#include "codec/json_values.h"
#include "model/messages.h"

namespace headwater {
namespace {

// Each name mostly has one kind of value.
std::string RandomValue(std::mt19937& random, size_t kind, int depth) {
  if (random() % 25 == 0) kind = random();
  if (random() % 8 == 0) return "null";
  switch (kind % (depth < 3 ? 6 : 4)) {
    case 0:
      return random() % 40 == 0 ? "0.5" : std::to_string(random() % 100);
    case 1:
      return random() % 40 == 0 ? "100000000000000000000" : "7";
    case 2:
      return "true";
    case 3:
      return std::format("\"{}\"", std::string(random() % 4, 'x'));
    case 4:
      return std::format("[{},{}]", RandomValue(random, depth * 5, depth + 1),
                         RandomValue(random, depth * 5, depth + 1));
    default:
      std::string fields;
      for (size_t name = 0; name < 12; ++name) {
        if (random() % 4 == 0)
          fields += std::format("{}\"f{}\":{}", fields.empty() ? "" : ",", name,
                                RandomValue(random, name, depth + 1));
      }
      return "{" + fields + "}";
  }
}

// Leaves in `records` those that it took.
std::shared_ptr<arrow::RecordBatch> Build(std::vector<std::string>& records) {
  const ColumnRules rules;
  RowBuilder builder({}, rules);
  JsonParser parser;
  Document document;
  std::erase_if(records, [&](std::string& record) {
    record.reserve(record.size() + Messages::kPadding);
    try {
      const Value& row = parser.Parse(record, document);
      builder.AddRow([&] {
        for (const Value& field : row.items()) builder.Set(field);
      });
      return false;
    } catch (const Error&) {
      return true;
    }
  });
  ChangeBatch changes{.ops = std::vector(records.size(), Op::kUpsert)};
  std::move(builder).Finish(/*patches=*/false, changes);
  return changes.rows;
}

TEST(RowBuilder, GivesTheSameBatchAsIfBadRecordsHadNeverCome) {
  for (int seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> records;
    records.reserve(200);
    for (int count = 0; count < 200; ++count) records.push_back(RandomValue(random, 5, 0));
    const auto with_bad = Build(records);
    const size_t taken = records.size();
    const auto without = Build(records);
    ASSERT_TRUE(with_bad->ValidateFull().ok()) << seed;
    ASSERT_GT(taken, 10) << seed;
    ASSERT_EQ(records.size(), taken) << seed;
    ASSERT_EQ(with_bad->num_columns(), without->num_columns()) << seed;
    for (const std::string& name : without->schema()->field_names())
      ASSERT_TRUE(with_bad->GetColumnByName(name)->Equals(without->GetColumnByName(name)))
          << seed << " " << name;
  }
}

}  // namespace
}  // namespace headwater
