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

void ReaderPool::CloseIdle() {
  const std::scoped_lock lock(idle_mutex_);
  idle_.clear();
}

}  // namespace headwater
