#include "codec/declaration.h"

#include <gtest/gtest.h>

#include <arrow/util/decimal.h>

#include <algorithm>
#include <random>

#include "base/units.h"

namespace headwater {
namespace {

TEST(DecimalText, PlacesThePoint) {
  EXPECT_EQ(DecimalText("\x80", 2), "-1.28");
  EXPECT_EQ(DecimalText("\xff", 3), "-0.001");
  EXPECT_EQ(DecimalText("\x05", -2), "500");
  EXPECT_EQ(DecimalText(std::string(1, '\0'), -2), "0");
  EXPECT_EQ(DecimalText("", 1), "0.0");
}

TEST(DecimalText, AgreesWithArrow) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(1 + random() % 31, '\0');
    std::ranges::generate(bytes,
                          [&] { return static_cast<char>(random() % 3 == 0 ? 0xff : random()); });
    const auto number = arrow::Decimal256::FromBigEndian(
        reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
    ASSERT_EQ(DecimalText(bytes, 0), number->ToIntegerString());
  }
}

TEST(Times, AreCutToTheMicrosecondBefore) {
  EXPECT_EQ(TicksToMicros(-1, 1'000'000'000), -1);
  EXPECT_EQ(TicksToMicros(INT64_MAX / 10, 1000), std::nullopt);
  EXPECT_EQ(ParseTimestamp("1970-01-01T00:00:00.000001999Z"), Timestamp(Duration(1)));
  EXPECT_EQ(ParseTimestamp("+10000-01-01T00:00:00Z"), Timestamp(std::chrono::days(2'932'897)));
  EXPECT_EQ(ParseTimestamp("-4713-11-24T00:00:00Z"), Timestamp(std::chrono::days(-2'440'588)));
  EXPECT_EQ(ParseTimestamp("-5"), std::nullopt);
}

TEST(Types, OfStructsAreReadAsTheyAreWritten) {
  const Type type = Type::Struct({{"a, \"b\": <c>", Type::Decimal(9, 2)},
                                  {"d", Type::List(Type::Struct({{"e.f", {TypeKind::kInt}}}))}});
  EXPECT_EQ(Type::Parse(type.ToString()), type);
}

}  // namespace
}  // namespace headwater
