#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>

#include "model/position.h"

namespace headwater::postgres {

// What the log showed of a partitioned table and its catalog entry cannot. The stream's thread
// notes it, and the thread that observes the table reads it.
class PartitionWitness {
 public:
  struct Testimony {
    std::deque<uint32_t> truncations;         // The latest transactions that truncated the table.
    std::map<uint32_t, uint32_t> written_by;  // For each partition seen, a transaction that wrote.
    LogPosition reached{};                    // Everything before this is noted.
  };

  void NoteTruncation(uint32_t transaction) {
    const std::scoped_lock lock(mutex_);
    if (seen_.truncations.size() == kTruncationsKept) seen_.truncations.pop_front();
    seen_.truncations.push_back(transaction);
  }

  void NoteWrite(uint32_t partition, uint32_t transaction) {
    const std::scoped_lock lock(mutex_);
    seen_.written_by.emplace(partition, transaction);
  }

  void NoteReached(const LogPosition& position) {
    const std::scoped_lock lock(mutex_);
    seen_.reached = position;
  }

  Testimony Read() const {
    const std::scoped_lock lock(mutex_);
    return seen_;
  }

 private:
  static constexpr size_t kTruncationsKept = 256;

  mutable std::mutex mutex_;
  Testimony seen_;
};

}  // namespace headwater::postgres
