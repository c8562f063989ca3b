#include "pipeline/retry.h"

#include <algorithm>

namespace headwater {
namespace {

constexpr Duration kMaxPause = std::chrono::seconds(10);

}  // namespace

std::optional<Duration> RetryPolicy::AfterFailure(Time now) {
  if (!failing_since_) failing_since_ = now;
  const Duration left =
      patience_ - std::chrono::ceil<std::chrono::milliseconds>(now - *failing_since_);
  if (left <= Duration::zero()) return std::nullopt;
  const Duration pause = std::min(next_pause_, left);
  next_pause_ = std::min(2 * next_pause_, kMaxPause);
  return pause;
}

}  // namespace headwater
