#include "table/retention.h"

#include <gtest/gtest.h>

#include <deque>

namespace headwater {
namespace {

using namespace std::chrono_literals;

// Commits at a steady pace, and thins after each commit.
class ThinTest : public testing::Test {
 protected:
  void CommitFor(Duration length, Duration interval) {
    for (const Timestamp end = now + length; now < end; now += interval) {
      all.push_back({.id = iceberg::SnapshotId{std::ssize(all)}, .time = now});
      kept.push_back(&all.back());
      ThinNow();
    }
  }

  void ThinNow() {
    const auto expired = Thin(kept, retention, now);
    std::erase_if(kept, [&](const auto* snapshot) { return expired.contains(snapshot->id); });
  }

  Retention retention;
  Timestamp now{std::chrono::days(20'000)};
  std::deque<iceberg::Snapshot> all;
  std::vector<const iceberg::Snapshot*> kept;
};

TEST_F(ThinTest, GapsGrowWithAgeAndTheOldestStateStaysInReach) {
  CommitFor(std::chrono::days(9), 20s);
  EXPECT_LT(kept.size(), 200);
  EXPECT_LE(kept[0]->time, now - retention.history);
  EXPECT_GE(kept[1]->time, now - retention.history - 20s);
  for (size_t at = 1; at < kept.size(); ++at) {
    const Duration age = now - kept[at]->time;
    const Duration allowed = age <= retention.full_history ? Duration(0) : age / 4;
    EXPECT_LE(kept[at]->time - kept[at - 1]->time, allowed + 20s);
  }
}

TEST_F(ThinTest, RapidCommitsAreCappedInNumber) {
  CommitFor(200s, 10ms);
  EXPECT_LT(kept.size(), 400);
}

TEST_F(ThinTest, AnIdleTableEndsWithItsLastSnapshotAlone) {
  CommitFor(1min, 1s);
  now += retention.history + 1s;
  ThinNow();
  EXPECT_EQ(kept, std::vector<const iceberg::Snapshot*>{&all.back()});
}

}  // namespace
}  // namespace headwater
