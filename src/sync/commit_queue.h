#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/memory_budget.h"
#include "model/change_batch.h"
#include "sync/shard_state.h"
#include "table/journal.h"

namespace headwater {

// Why a shard that has rows is read again.
enum class Reading {
  kRefresh,  // Its rows may be wrong. Those that are get replaced.
  kVerify,   // Its rows should be right. Those that are not get reported.
  kRepair,   // Likewise, and replaced.
};

// Something for a table's writer to do with the rows of one shard.
struct WriteStep {
  // The last three are those of a Review.
  enum class Kind { kApply, kBegin, kCompare, kEnd };

  Kind kind = Kind::kApply;
  Reading reading{};
  ChangeBatch batch;
  std::unique_ptr<Journal> spool;  // In place of `batch`: the pieces of a large transaction.
  MemoryBudget::Lease lease;
};

// Whole transactions and chunks of one shard, and the state that they leave it in.
struct ShardUpdate {
  std::string name;
  std::optional<Shard> shard;  // Nothing if the shard is retired, and its rows are to go.
  std::vector<WriteStep> steps;
};

// One commit.
struct WriteJob {
  std::optional<ColumnChange> change;  // Its updates then have no steps.
  std::vector<ShardUpdate> updates;
  bool must_commit = false;  // Even if no row changes.
  bool incomplete = false;   // The table is not live, whatever its shards say.
};

// The work that waits for a table's writer. Each item has a number, counting from one.
class CommitQueue {
 public:
  void Push(WriteJob item);

  // Joins items up to about `max_bytes`. One that changes the columns stays by itself.
  WriteJob Take(int64_t max_bytes);

  void Clear();

  bool empty() const { return items_.empty(); }
  int64_t bytes() const { return bytes_; }
  // The numbers of the last item that was pushed, and taken.
  int64_t pushed() const { return pushed_; }
  int64_t taken() const { return pushed_ - std::ssize(items_); }

 private:
  std::deque<WriteJob> items_;
  int64_t bytes_ = 0;
  int64_t pushed_ = 0;
};

}  // namespace headwater
