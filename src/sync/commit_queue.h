#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "base/memory_budget.h"
#include "model/change_batch.h"
#include "sync/shard_state.h"

namespace headwater {

// Changes for a table's writer to stage, and the state to commit them with if they end whole.
struct WriteJob {
  std::vector<ChangeBatch> batches;
  std::vector<MemoryBudget::Lease> leases;
  std::optional<ShardState> commit;
  bool in_doubt = false;  // See TableCheck.
};

// The changes that wait for a table's writer, and the places among them where a commit may fall.
class CommitQueue {
 public:
  // `budget` must outlive the queue and its jobs.
  explicit CommitQueue(MemoryBudget& budget) : budget_(budget) {}

  // The batch may be empty, for a commit that only changes the state.
  void Push(ChangeBatch batch);

  // All that was pushed is whole transactions, which leave the table in `state`.
  void Seal(const ShardState& state);

  // Takes about `max_bytes`, ending at the last seal among them if there is one. So a job either
  // commits or holds only pieces of one transaction, and whole transactions never wait for a large
  // one behind them.
  WriteJob Take(int64_t max_bytes);

  bool empty() const { return steps_.empty(); }
  bool has_whole() const { return seals_ > 0; }
  int64_t bytes() const { return bytes_; }

  // Something has been pushed since the last seal, whether or not it has been taken.
  bool open() const { return open_; }

 private:
  struct Step {
    ChangeBatch batch;
    int64_t bytes = 0;
    MemoryBudget::Lease lease;
    std::optional<ShardState> sealed;
  };

  MemoryBudget& budget_;
  std::deque<Step> steps_;
  int64_t bytes_ = 0;
  int64_t seals_ = 0;
  bool open_ = false;
};

}  // namespace headwater
