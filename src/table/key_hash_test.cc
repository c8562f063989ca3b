#include "table/key_hash.h"

#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "base/arrow_status.h"

namespace headwater {
namespace {

std::vector<KeyHash> Hash(const std::shared_ptr<arrow::DataType>& type,
                          const std::vector<std::string>& json_columns) {
  arrow::ArrayVector columns;
  arrow::FieldVector fields;
  std::vector<int> key;
  for (const std::string& json : json_columns) {
    key.push_back(std::ssize(columns));
    columns.push_back(Ok(arrow::json::ArrayFromJSONString(type, json)));
    fields.push_back(arrow::field("k", type));
  }
  return HashKeys(*arrow::RecordBatch::Make(arrow::schema(fields), columns[0]->length(), columns),
                  key);
}

size_t CountDistinct(const std::vector<KeyHash>& hashes) {
  return std::set(hashes.begin(), hashes.end()).size();
}

TEST(KeyHash, TellsWhereEachPartOfAKeyEnds) {
  EXPECT_EQ(CountDistinct(Hash(arrow::utf8(), {R"(["a,b", "a", "ab", "a", "", null])",
                                               R"(["c", "b,c", "c", "bc", null, ""])"})),
            6);
  EXPECT_EQ(CountDistinct(Hash(arrow::list(arrow::int32()), {"[[1], [1, 2]]", "[[2, 3], [3]]"})),
            2);
}

TEST(KeyHash, SurvivesPromotion) {
  EXPECT_EQ(Hash(arrow::int32(), {"[-1, 7]"}), Hash(arrow::int64(), {"[-1, 7]"}));
  EXPECT_EQ(Hash(arrow::float32(), {"[1.5]"}), Hash(arrow::float64(), {"[1.5]"}));
  EXPECT_EQ(Hash(arrow::decimal128(5, 2), {R"(["-1.25"])"}),
            Hash(arrow::decimal128(30, 2), {R"(["-1.25"])"}));
}

TEST(KeyHash, SortsStably) {
  std::mt19937_64 random(1);
  std::vector<KeyHash> hashes(5000);
  for (size_t i = 0; i < hashes.size(); ++i) {
    hashes[i] = i % 3 == 2 ? hashes[random() % i] : KeyHash{random(), random()};
  }
  std::vector<uint32_t> expected(hashes.size());
  std::ranges::iota(expected, 0);
  std::ranges::stable_sort(expected, {}, [&](uint32_t i) { return hashes[i]; });
  EXPECT_EQ(SortByHash(hashes), expected);
}

}  // namespace
}  // namespace headwater
