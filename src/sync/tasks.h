#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/mailbox.h"
#include "base/thread_pool.h"
#include "base/units.h"

namespace headwater {

// Lets one thread hand out work that may wait, and hear of its outcome in its own time.
class Tasks {
 public:
  // Runs `work` on the pool, then `done` within Serve, with a future of its result or its Error.
  template <typename Work, typename Done>
  void Spawn(ThreadPool& pool, Work work, Done done) {
    Count(1);
    pool.Submit([this, work = std::move(work), done = std::move(done)]() mutable {
      std::packaged_task<std::invoke_result_t<Work&>()> task([&work] {
        try {
          return Work(std::move(work))();
        } catch (const std::exception& error) {
          throw Error::From(error);
        }
      });
      task();
      Post([done = std::move(done), result = task.get_future()]() mutable {
        done(std::move(result));
      });
      Count(-1);
    });
  }

  // Any thread may post.
  void Post(std::move_only_function<void()> message) { mailbox_.Post(std::move(message)); }
  void Serve(Duration wait) { mailbox_.Serve(wait); }

  // Until all work has ended. What is to be done after it stays undone.
  void Wait() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return running_ == 0; });
  }

 private:
  void Count(int change) {
    const std::scoped_lock lock(mutex_);
    running_ += change;
    idle_.notify_all();
  }

  Mailbox mailbox_;
  std::mutex mutex_;
  std::condition_variable idle_;
  int running_ = 0;
};

}  // namespace headwater
