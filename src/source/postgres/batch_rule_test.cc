#include "source/postgres/batch_rule.h"

#include <gtest/gtest.h>

namespace headwater::postgres {
namespace {

constexpr LogSample kDense{.log_bytes = 10'000 * kKiB, .messages = 10'000};
constexpr LogSample kFullBatch{.log_bytes = kBatchMessages * kKiB, .messages = kBatchMessages};

TEST(BatchRule, StartsOnlyFarBehind) {
  EXPECT_TRUE(ShouldStartBatches(kDense, {.ahead_bytes = kGiB}));
  EXPECT_FALSE(ShouldStartBatches(kDense, {.ahead_bytes = 100 * kMiB}));
  EXPECT_FALSE(ShouldStartBatches(kDense, {.ahead_bytes = -kGiB}));
}

TEST(BatchRule, LeavesTheLogOfOthersToTheStream) {
  const Backlog far{.ahead_bytes = 1000 * kGiB};
  EXPECT_FALSE(ShouldStartBatches({.log_bytes = 32 * kDense.log_bytes, .messages = 10'000}, far));
  EXPECT_FALSE(ShouldContinueBatches({.log_bytes = kBatchLogBytes, .messages = 10'000}, far));
  EXPECT_FALSE(ShouldContinueBatches({.log_bytes = kBatchLogBytes, .messages = 0}, far));
}

TEST(BatchRule, StopsWhenAnOpenTransactionMakesEachBatchRereadMuch) {
  const Backlog pinned{.ahead_bytes = 100 * kGiB, .reread_bytes = 3 * kGiB};
  EXPECT_FALSE(ShouldStartBatches(kDense, pinned));
  EXPECT_FALSE(ShouldContinueBatches(kFullBatch, pinned));
}

TEST(BatchRule, GoesOnUntilABatchReachesTheEnd) {
  EXPECT_TRUE(ShouldContinueBatches(kFullBatch, {.ahead_bytes = kMiB, .reread_bytes = kGiB}));
  EXPECT_FALSE(ShouldContinueBatches(kFullBatch, {.ahead_bytes = 0}));
  EXPECT_FALSE(ShouldContinueBatches(kDense, {.ahead_bytes = kMiB}));
}

}  // namespace
}  // namespace headwater::postgres
