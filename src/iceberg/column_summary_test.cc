#include "iceberg/column_summary.h"

#include <arrow/api.h>
#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "base/arrow_status.h"
#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

using namespace std::string_literals;

template <typename Builder, typename T>
ColumnSummary Summarize(const Type& type, const std::vector<std::optional<T>>& cells) {
  Builder builder(ToArrow(type), arrow::default_memory_pool());
  for (const auto& cell : cells) Ok(cell ? builder.Append(*cell) : builder.AppendNull());
  ColumnSummary summary(type);
  summary.Add(*Ok(builder.Finish()));
  return summary;
}

ColumnSummary Doubles(const std::vector<std::optional<double>>& cells) {
  return Summarize<arrow::DoubleBuilder>({TypeKind::kDouble}, cells);
}

ColumnSummary Strings(const std::vector<std::optional<std::string>>& cells) {
  return Summarize<arrow::StringBuilder>({TypeKind::kString}, cells);
}

ColumnSummary Binaries(const std::vector<std::optional<std::string>>& cells) {
  return Summarize<arrow::BinaryBuilder>({TypeKind::kBinary}, cells);
}

TEST(ColumnSummary, CountsAndBoundsWhatIsNotNull) {
  const ColumnMetrics expected{
      .values = 5, .nulls = 2, .nans = 0, .lower = ToBytes(-7.0), .upper = ToBytes(2.5)};
  EXPECT_EQ(Doubles({std::nullopt, 1, -7, std::nullopt, 2.5}).ToMetrics(16), expected);
  EXPECT_EQ(Strings({std::nullopt}).ToMetrics(16), (ColumnMetrics{.values = 1, .nulls = 1}));
}

TEST(ColumnSummary, ANanAnywhereRemovesTheBounds) {
  ColumnSummary summary = Doubles({1, 2});
  summary.Merge(Doubles({3, std::numeric_limits<double>::quiet_NaN(), std::nullopt}));
  EXPECT_EQ(summary.ToMetrics(16), (ColumnMetrics{.values = 5, .nulls = 1, .nans = 1}));
}

TEST(ColumnSummary, ABoundAtZeroCoversBothZeros) {
  for (const double zero : {0.0, -0.0}) {
    EXPECT_EQ(Doubles({zero, 1}).ToBounds(16)->lower, ToBytes(-0.0));
    EXPECT_EQ(Doubles({zero, -1}).ToBounds(16)->upper, ToBytes(0.0));
  }
  EXPECT_EQ(Doubles({2}).ToBounds(16)->lower, ToBytes(2.0));
  const double tiny = std::numeric_limits<double>::denorm_min();
  EXPECT_EQ(Doubles({tiny}).ToBounds(16)->lower, ToBytes(tiny));
}

TEST(ColumnSummary, OrdersDecimalsByValue) {
  const auto bounds = Summarize<arrow::Decimal128Builder, arrow::Decimal128>(
                          Type::Decimal(20, 2), {arrow::Decimal128(-1), 128, -129, 5})
                          .ToBounds(1);
  EXPECT_EQ(bounds->lower, "\xFF\x7F");
  EXPECT_EQ(bounds->upper, "\x00\x80"s);
}

TEST(ColumnSummary, CutsStringsAtCodePointsAndRaisesTheUpperBound) {
  const auto cut = Strings({"ééé", "abc", "z"}).ToBounds(2);
  EXPECT_EQ(cut->lower, "ab");
  EXPECT_EQ(cut->upper, "éê");
  EXPECT_FALSE(cut->lower_exact || cut->upper_exact);

  const auto whole = Strings({"éé", ""}).ToBounds(2);
  EXPECT_EQ(whole->lower, "");
  EXPECT_EQ(whole->upper, "éé");
  EXPECT_TRUE(whole->lower_exact && whole->upper_exact);
}

TEST(ColumnSummary, RaisesToTheNextValidCodePoint) {
  EXPECT_EQ(Strings({"a\x7Fz"}).ToBounds(2)->upper, "a\u0080");
  EXPECT_EQ(Strings({"a\u07FFz"}).ToBounds(2)->upper, "a\u0800");
  EXPECT_EQ(Strings({"a\uD7FFz"}).ToBounds(2)->upper, "a\uE000");
  EXPECT_EQ(Strings({"a\uFFFFz"}).ToBounds(2)->upper, "a\U00010000");
  EXPECT_EQ(Strings({"a\U0001F63Fz"}).ToBounds(2)->upper, "a\U0001F640");
  EXPECT_EQ(Strings({"a\U0010FFFFz"}).ToBounds(2)->upper, "b");
  EXPECT_FALSE(Strings({"\U0010FFFF\U0010FFFFz"}).ToBounds(2));
}

TEST(ColumnSummary, CutsBinaryAtBytes) {
  const auto bounds = Binaries({"\x80\xFF\x01", "\x7F\x80\x80"}).ToBounds(2);
  EXPECT_EQ(bounds->lower, "\x7F\x80");
  EXPECT_EQ(bounds->upper, "\x81");
  EXPECT_FALSE(Binaries({"\xFF\xFF\xFF"}).ToBounds(2));
}

TEST(ColumnSummary, CountsUuidsWithoutBoundingThem) {
  const ColumnSummary summary = Summarize<arrow::FixedSizeBinaryBuilder, std::string>(
      {TypeKind::kUuid}, {std::string(16, 'a'), std::nullopt});
  EXPECT_EQ(summary.ToMetrics(16), (ColumnMetrics{.values = 2, .nulls = 1}));
}

TEST(ColumnSummary, CutBoundsEncloseEveryString) {
  const std::vector<std::string> letters = {"\0"s, "a", "\x7F", "é", "\uD7FF", "\U0010FFFF"};
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<std::optional<std::string>> cells(3, "");
    ColumnSummary summary({TypeKind::kString});
    for (auto& cell : cells) {
      for (auto n = random() % 6; n > 0; --n) *cell += letters[random() % letters.size()];
      summary.Merge(Strings({cell}));
    }
    const auto bounds = summary.ToBounds(3);
    if (!bounds) continue;
    for (const auto& cell : cells) {
      ASSERT_LE(bounds->lower, *cell);
      ASSERT_GE(bounds->upper, *cell);
    }
  }
}

}  // namespace
}  // namespace headwater::iceberg
