#include "sync/reader_pool.h"

#include <utility>

namespace headwater {

std::unique_ptr<SourceReader> ReaderPool::Borrow() {
  std::unique_lock lock(idle_mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return source_.OpenReader();
  }
  std::unique_ptr<SourceReader> reader = std::move(idle_.back());
  idle_.pop_back();
  return reader;
}

void ReaderPool::Use(const std::function<void(SourceReader&)>& read) {
  std::unique_ptr<SourceReader> reader = Borrow();
  if (const std::scoped_lock lock(barrier_mutex_); !past_barrier_) {
    reader->AwaitRunningTransactions();
    past_barrier_ = true;
  }
  read(*reader);
  const std::scoped_lock lock(idle_mutex_);
  idle_.push_back(std::move(reader));
}

void ReaderPool::CloseIdle() {
  const std::scoped_lock lock(idle_mutex_);
  idle_.clear();
}

}  // namespace headwater
