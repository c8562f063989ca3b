#pragma once

#include <stop_token>
#include <thread>

namespace headwater::app {

// Turns the first SIGINT or SIGTERM into a request to stop; the second ends the process at once.
// Make it before any other thread. They inherit its mask, so none of their calls is interrupted.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();

  std::stop_token token() const { return stop_.get_token(); }

 private:
  std::stop_source stop_;
  std::jthread waiter_;
};

}  // namespace headwater::app
