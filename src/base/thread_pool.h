#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

namespace headwater {

// Runs tasks in the order given. A task never waits for another task of the same pool. Destroying
// the pool finishes the tasks that it has.
class ThreadPool {
 public:
  explicit ThreadPool(unsigned threads);

  template <typename Function>
  std::future<std::invoke_result_t<Function>> Submit(Function function) {
    std::packaged_task<std::invoke_result_t<Function>()> task(std::move(function));
    auto result = task.get_future();
    Enqueue(std::move(task));
    return result;
  }

 private:
  void Enqueue(std::move_only_function<void()> task);
  void Work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::move_only_function<void()>> tasks_;
  std::vector<std::jthread> threads_;
};

template <typename T>
bool IsReady(const std::future<T>& future) {
  return future.valid() && future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace headwater
