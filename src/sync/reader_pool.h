#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "model/source.h"

namespace headwater {

// Lends connections for reading a source. Thread-safe.
class ReaderPool {
 public:
  // `source` must outlive the pool.
  explicit ReaderPool(const Source& source) : source_(source) {}

  auto Use(auto& read) {
    std::unique_ptr<SourceReader> reader = Borrow();
    auto result = read(*reader);
    const std::scoped_lock lock(idle_mutex_);
    idle_.push_back(std::move(reader));
    return result;
  }

  void CloseIdle();

 private:
  std::unique_ptr<SourceReader> Borrow();

  const Source& source_;
  std::mutex idle_mutex_;
  std::vector<std::unique_ptr<SourceReader>> idle_;
};

}  // namespace headwater
