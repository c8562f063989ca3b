#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace headwater {

// Counts bytes that wait in queues. Taking never blocks or fails: a producer asks `full()` before
// it makes its next bounded piece, and whoever holds bytes drains them while it is full.
// Thread-safe. It must outlive its leases.
class MemoryBudget {
 public:
  struct Release {
    int64_t bytes;
    void operator()(MemoryBudget* budget) const { budget->used_ -= bytes; }
  };
  using Lease = std::unique_ptr<MemoryBudget, Release>;

  explicit MemoryBudget(int64_t limit_bytes) : limit_(limit_bytes) {}

  Lease Take(int64_t bytes) {
    used_ += bytes;
    return Lease(this, Release{bytes});
  }

  bool full() const { return used_ >= limit_; }

 private:
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace headwater
