#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "app/console.h"
#include "base/units.h"
#include "sync/progress.h"

namespace headwater::app {

// One line about a copy that stood at `first` when `elapsed` began.
std::string ProgressLine(const CopyProgress& first, const CopyProgress& now, Duration elapsed);

// Shows on stderr how far each copy has come: redrawn in place on a terminal, and otherwise as a
// line every few seconds. Each copy leaves a last line either way.
class ProgressDisplay {
 public:
  ~ProgressDisplay();

  // Any thread may call it.
  void Update(const CopyProgress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  struct Copy {
    CopyProgress first;
    Clock::time_point started;
    Clock::time_point said;
    std::string line;
  };

  const bool redraw_ = CanRedrawFooter();
  std::mutex mutex_;
  std::map<std::string, Copy> copies_;
};

}  // namespace headwater::app
