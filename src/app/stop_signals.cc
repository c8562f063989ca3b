#include "app/stop_signals.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdlib>

namespace headwater::app {

StopSignals::StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  waiter_ = std::jthread([this, signals](const std::stop_token& finished) {
    int signal = 0;
    sigwait(&signals, &signal);
    if (finished.stop_requested()) return;
    // On a thread of its own, so that a blocked stderr cannot hold up the second signal.
    const std::jthread announcer([this] {
      stop_.request_stop();
      spdlog::info("stopping; signal again to exit at once");
    });
    sigwait(&signals, &signal);
    if (!finished.stop_requested()) std::_Exit(128 + signal);
  });
}

StopSignals::~StopSignals() {
  waiter_.request_stop();
  pthread_kill(waiter_.native_handle(), SIGINT);
}

}  // namespace headwater::app
