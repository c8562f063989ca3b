#include "client/stop_signal.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/error.h"

namespace headwater {

StopSignal::StopSignal(std::stop_token stop) : descriptor_(eventfd(0, EFD_CLOEXEC)) {
  if (descriptor_ < 0) throw Error::FromErrno("cannot open a connection", errno);
  callback_.emplace(std::move(stop), [this] { eventfd_write(descriptor_, 1); });
}

StopSignal::~StopSignal() {
  callback_.reset();
  close(descriptor_);
}

StopSignal::Wait StopSignal::Await(int socket, short events, Clock::time_point deadline) const {
  constexpr std::chrono::seconds kSecond(1);
  std::array<pollfd, 2> watched = {{
      {.fd = socket, .events = events},
      {.fd = ignored_ ? -1 : descriptor_, .events = POLLIN},
  }};
  int ready = 0;
  do {
    const std::chrono::nanoseconds left = std::max(deadline - Clock::now(), Clock::duration{});
    const timespec timeout = {.tv_sec = left / kSecond, .tv_nsec = (left % kSecond).count()};
    ready = ppoll(watched.data(), watched.size(), &timeout, nullptr);
  } while (ready < 0 && errno == EINTR);
  if (ready < 0) throw Error::FromErrno("cannot wait for the server", errno);
  if (watched[1].revents != 0) return Wait::kStopped;
  return ready > 0 ? Wait::kReady : Wait::kTimedOut;
}

}  // namespace headwater
