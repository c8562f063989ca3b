#include "base/parallel.h"

#include <arrow/util/parallel.h>

#include <atomic>
#include <exception>
#include <future>
#include <vector>

#include "base/arrow_status.h"

namespace headwater {

int ParallelThreads() { return arrow::GetCpuThreadPoolCapacity(); }

void ForEachInParallel(int count, const std::function<void(int)>& function) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<bool> failed = false;
  Ok(arrow::internal::ParallelFor(count, [&](int number) {
    try {
      if (!failed) function(number);
    } catch (...) {
      failures[number] = std::current_exception();
      failed = true;
    }
    return arrow::Status::OK();
  }));
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void OnThreads(int count, const std::function<void(int)>& function) {
  std::vector<std::future<void>> others;
  for (int number = 1; number < count; ++number)
    others.push_back(std::async(std::launch::async, function, number));
  function(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace headwater
