#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>

namespace headwater {

// Lets a stop token end a wait for a socket.
class StopSignal {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Wait { kReady, kTimedOut, kStopped };

  explicit StopSignal(std::stop_token stop);
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  // Waits for one of poll's `events` on the socket, which may be -1 for none.
  Wait Await(int socket, short events, Clock::time_point deadline) const;

  // From now on no wait is stopped.
  void Ignore() { ignored_ = true; }

 private:
  int descriptor_;  // Readable once a stop is requested.
  bool ignored_ = false;
  std::optional<std::stop_callback<std::function<void()>>> callback_;
};

}  // namespace headwater
