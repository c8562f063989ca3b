#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "model/source.h"

namespace headwater {

// Lends connections for reading a source. Thread-safe.
//
// No read begins until every transaction that was running at the first one has ended. Such a
// transaction may have changed a table before it was published, or may have been applied by an
// earlier run while not yet visible; the stream will not bring it, so every read must see it.
class ReaderPool {
 public:
  // `source` must outlive the pool.
  explicit ReaderPool(const Source& source) : source_(source) {}

  void Use(const std::function<void(SourceReader&)>& read);

  void CloseIdle();

 private:
  std::unique_ptr<SourceReader> Borrow();

  const Source& source_;
  std::mutex barrier_mutex_;
  bool past_barrier_ = false;
  std::mutex idle_mutex_;
  std::vector<std::unique_ptr<SourceReader>> idle_;
};

}  // namespace headwater
