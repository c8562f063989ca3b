#pragma once

#include <deque>
#include <map>

#include "sync/mirror.h"
#include "sync/progress.h"

namespace headwater {

// Tells a listener how far the copies and checks of a source's tables have come.
class ProgressReport {
 public:
  explicit ProgressReport(ProgressListener listener) : listener_(std::move(listener)) {}

  // Call it as often as you like. With `last`, what is under way counts as interrupted.
  void Show(const std::deque<Mirror>& mirrors, bool last);

 private:
  ProgressListener listener_;
  std::map<const Mirror*, CopyProgress> shown_;  // Of those that have not finished.
  Timestamp shown_at_;
};

}  // namespace headwater
