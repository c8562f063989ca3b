#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace headwater {

// Lets any thread have work done on the one thread that owns some state. It has no limit of its
// own: senders bound what they post.
class Mailbox {
 public:
  void Post(std::move_only_function<void()> message) {
    const std::scoped_lock lock(mutex_);
    messages_.push_back(std::move(message));
    wake_.notify_one();
  }

  // Runs what has been posted, waiting up to `wait` if nothing has.
  void Serve(std::chrono::microseconds wait) {
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, wait, [this] { return !messages_.empty(); });
    auto messages = std::exchange(messages_, {});
    lock.unlock();
    for (auto& message : messages) std::exchange(message, nullptr)();
  }

 private:
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::move_only_function<void()>> messages_;
};

}  // namespace headwater
