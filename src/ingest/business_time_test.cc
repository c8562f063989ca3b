#include "ingest/business_time.h"

#include <gtest/gtest.h>

namespace headwater {
namespace {

Timestamp At(int seconds) { return Timestamp(std::chrono::seconds(seconds)); }

class BusinessTimeTest : public testing::Test {
 protected:
  void Event(int partition, int time, int now) {
    time_.Note(
        Decoded{.notes = {{.time = At(time)}}, .lanes = {{"t/" + std::to_string(partition)}}},
        At(now));
    time_.Note(Parcel(), At(now));
  }

  void Drained(int partition, int now) {
    time_.Note(Parcel{.portions = {{.origin = "t", .partition = partition, .drained_at = At(now)}}},
               At(now));
  }

  Timestamp Watermark() {
    time_.Advance();
    return state_.watermark;
  }

 private:
  IngestState state_;
  BusinessTime time_{{std::chrono::seconds(10), std::chrono::seconds(60)}, /*once=*/false, state_};
};

TEST_F(BusinessTimeTest, APartitionHoldsItUntilItIsSeenToBeIdle) {
  Event(0, 100, 1000);
  Event(1, 500, 1000);
  Drained(0, 1059);
  EXPECT_EQ(Watermark(), At(90));
  Drained(0, 1060);
  EXPECT_EQ(Watermark(), At(490));
}

TEST_F(BusinessTimeTest, AnIdlePartitionThatCannotBeReachedHoldsItAgain) {
  Drained(0, 1000);
  Drained(0, 1100);
  Event(1, 5000, 5000);
  EXPECT_EQ(Watermark(), At(1090));
  Drained(0, 5001);
  EXPECT_EQ(Watermark(), At(4990));
}

TEST_F(BusinessTimeTest, OnceAllAreIdleItKeepsThePaceOfTheClockAndNeverGoesBack) {
  Event(0, 100, 1000);
  Drained(0, 1090);
  EXPECT_EQ(Watermark(), At(120));
  Event(0, 101, 1091);
  EXPECT_EQ(Watermark(), At(120));
}

}  // namespace
}  // namespace headwater
