#include "base/retry.h"

#include <gtest/gtest.h>

namespace headwater {
namespace {

using namespace std::chrono_literals;

constexpr RetryPolicy::Time kStart;

TEST(RetryPolicyTest, PausesDoubleUpToTenSeconds) {
  RetryPolicy retry(Duration::max());
  for (const Duration pause :
       {100ms, 200ms, 400ms, 800ms, 1600ms, 3200ms, 6400ms, 10000ms, 10000ms}) {
    EXPECT_EQ(retry.AfterFailure(kStart), pause);
  }
}

TEST(RetryPolicyTest, SlowTriesUseUpItsPatienceAndHeadwayRestoresIt) {
  RetryPolicy retry(5s);
  EXPECT_EQ(retry.AfterFailure(kStart), 100ms);
  EXPECT_EQ(retry.AfterFailure(kStart + 4950ms), 50ms);
  EXPECT_FALSE(retry.AfterFailure(kStart + 5s));
  retry.NoteHeadway();
  EXPECT_EQ(retry.AfterFailure(kStart + 6s), 100ms);
}

}  // namespace
}  // namespace headwater
