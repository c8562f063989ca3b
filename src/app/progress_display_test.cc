#include "app/progress_display.h"

#include <gtest/gtest.h>

#include "app/text_table.h"

namespace headwater::app {
namespace {

using namespace std::chrono_literals;

TEST(Progress, AResumedCopyIsTimedFromWhereItResumed) {
  EXPECT_EQ(ProgressLine({"raw.t", 0, 0.5}, {"raw.t", 20'000, 0.75}, 10s),
            "raw.t [############----] 75% 20,000 rows, 2,000 rows/s, 10.0s left");
}

TEST(Progress, PromisesNoTimeBeforeAnythingHasMoved) {
  EXPECT_EQ(ProgressLine({"raw.t"}, {"raw.t"}, 1s), "raw.t [----------------] 0% 0 rows");
}

TEST(Progress, TheLastLineSaysHowItEnded) {
  EXPECT_TRUE(ProgressLine({"t"}, {"t", 5, 1, true}, 2s).ends_with("done in 2.0s"));
  EXPECT_TRUE(ProgressLine({"t"}, {"t", 5, 0.5, true}, 2s).ends_with("interrupted after 2.0s"));
}

TEST(Progress, ALineIsCutBetweenCharacters) { EXPECT_EQ(CutToWidth("a日本", 4), "a日"); }

}  // namespace
}  // namespace headwater::app
