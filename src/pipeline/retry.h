#pragma once

#include <chrono>
#include <optional>

#include "base/units.h"

namespace headwater {

// The one place that decides how soon, and for how long, failed work is tried again.
class RetryPolicy {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // It gives up `patience` after the first failure, unless there was headway since.
  explicit RetryPolicy(Duration patience) : patience_(patience) {}

  // How long to pause before trying again, or nothing to give up.
  std::optional<Duration> AfterFailure(Time now);

  void NoteHeadway() { *this = RetryPolicy(patience_); }

 private:
  Duration patience_;
  std::optional<Time> failing_since_;
  Duration next_pause_ = std::chrono::milliseconds(100);
};

}  // namespace headwater
