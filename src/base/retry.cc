#include "base/retry.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

namespace headwater {
namespace {

constexpr Duration kMaxPause = std::chrono::seconds(10);

}  // namespace

bool MayPass(const Error& error) {
  return error.kind() == ErrorKind::kTransient || error.kind() == ErrorKind::kConflict ||
         error.kind() == ErrorKind::kCommitUnknown;
}

std::optional<Duration> RetryPolicy::AfterFailure(Time now) {
  if (!failing_since_) failing_since_ = now;
  const Duration left =
      patience_ - std::chrono::ceil<std::chrono::milliseconds>(now - *failing_since_);
  if (left <= Duration::zero()) return std::nullopt;
  const Duration pause = std::min(next_pause_, left);
  next_pause_ = std::min(2 * next_pause_, kMaxPause);
  return pause;
}

void Pause(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
}

}  // namespace headwater
