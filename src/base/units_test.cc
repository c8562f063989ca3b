#include "base/units.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace headwater {
namespace {

using namespace std::chrono_literals;

TEST(Units, ParsesQuantities) {
  EXPECT_EQ(ParseDuration("1.5s"), 1500ms);
  EXPECT_EQ(ParseDuration("7d"), 168h);
  EXPECT_EQ(ParseBytes("512 MiB"), 512 * kMiB);
  EXPECT_EQ(ParseBytes("1GB"), 1'000'000'000);
  for (const char* bad : {"", "5", "-1s", "nans", "infs", "1e30d", "1 parsec"}) {
    EXPECT_THROW(ParseDuration(bad), Error) << bad;
  }
}

TEST(Units, FormatsForPeople) {
  EXPECT_EQ(FormatDuration(340ms), "340ms");
  EXPECT_EQ(FormatDuration(2550ms), "2.5s");
  EXPECT_EQ(FormatDuration(185s), "3m05s");
  EXPECT_EQ(FormatCount(999), "999");
  EXPECT_EQ(FormatCount(-123'456), "-123,456");
  EXPECT_EQ(FormatTimestamp(Timestamp(1us)), "1970-01-01T00:00:00.000001Z");
}

}  // namespace
}  // namespace headwater
