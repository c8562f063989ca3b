#pragma once

#include <optional>

#include "base/error.h"
#include "base/units.h"

namespace headwater {

// The one place that decides whether, and how soon, failed work is tried again.
class RetryPolicy {
 public:
  // It gives up once its pauses add up to `patience` with no headway between them.
  explicit RetryPolicy(Duration patience) : patience_(patience) {}

  // How long to pause before trying again, or nothing to give up.
  std::optional<Duration> AfterFailure(const Error& error);

  void NoteHeadway() { *this = RetryPolicy(patience_); }

 private:
  Duration patience_;
  Duration paused_{};
  Duration next_pause_ = std::chrono::milliseconds(100);
};

}  // namespace headwater
