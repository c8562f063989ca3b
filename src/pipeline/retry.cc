#include "pipeline/retry.h"

#include <algorithm>

namespace headwater {
namespace {

constexpr Duration kMaxPause = std::chrono::seconds(10);

}  // namespace

std::optional<Duration> RetryPolicy::AfterFailure(const Error& error) {
  const bool may_pass = error.kind() == ErrorKind::kTransient ||
                        error.kind() == ErrorKind::kConflict ||
                        error.kind() == ErrorKind::kCommitUnknown;
  if (!may_pass || paused_ >= patience_) return std::nullopt;
  const Duration pause = std::min(next_pause_, patience_ - paused_);
  paused_ += pause;
  next_pause_ = std::min(2 * next_pause_, kMaxPause);
  return pause;
}

}  // namespace headwater
