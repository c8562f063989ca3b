#pragma once

#include <chrono>
#include <optional>
#include <stop_token>

#include "base/error.h"
#include "base/units.h"

namespace headwater {

// Whether trying again can help, with nothing changed by hand.
bool MayPass(const Error& error);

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

// Waits that long, or until `stop`.
void Pause(Duration duration, const std::stop_token& stop);

}  // namespace headwater
