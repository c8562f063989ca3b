#pragma once

#include <algorithm>
#include <deque>
#include <utility>

#include "base/units.h"
#include "model/position.h"

namespace headwater {

// Tells up to which time the source's commits have been streamed. Commit times say so while there
// are commits; on a quiet source it takes knowing where the log ended at some time.
class Watermark {
 public:
  void Observe(const LogPosition& flushed, Timestamp time) {
    if (ahead_.size() == kMaxAhead) ahead_.pop_back();
    ahead_.emplace_back(flushed, time);
  }

  Timestamp Reach(const LogPosition& reached, Timestamp committed_at) {
    time_ = std::max(time_, committed_at);
    for (; !ahead_.empty() && ahead_.front().first <= reached; ahead_.pop_front()) {
      time_ = std::max(time_, ahead_.front().second);
    }
    return time_;
  }

 private:
  static constexpr size_t kMaxAhead = 64;

  std::deque<std::pair<LogPosition, Timestamp>> ahead_;
  Timestamp time_;
};

}  // namespace headwater
