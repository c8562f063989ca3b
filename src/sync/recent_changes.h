#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/memory_budget.h"
#include "model/change_stream.h"
#include "model/source_reader.h"

namespace headwater {

// The transactions applied to a table that a read of its source may not see: those that committed
// after the read began, and those that were in the log but not yet visible. A chunk is applied on
// top of them, so it must first be brought up to date with them.
class RecentChanges {
 public:
  // `key` is that of the source's batches. `budget` bounds the rows kept, and must outlive this.
  RecentChanges(std::vector<int> key, MemoryBudget& budget)
      : key_(std::move(key)), budget_(budget) {}

  // Without `keep_rows`, or once they are evicted, only the transactions are remembered.
  void Add(const TableChanges& changes, bool keep_rows);

  // No read, running or to come, sees less than `view`.
  void ForgetSeenBy(const ReadView& view);

  size_t transaction_count() const;

  // The chunk's rows as they stand after all that was added. A row that an unseen change replaced
  // or deleted is left out, since the table has the newer one, and a row that was only patched is
  // patched. Returns nothing if it takes rows that were not kept: then read the chunk again.
  std::optional<ChangeBatch> Reconcile(const Chunk& chunk) const;

 private:
  struct Entry {
    std::vector<TransactionMark> transactions;
    std::optional<ChangeBatch> batch;
    MemoryBudget::Lease lease;
  };

  std::vector<int> key_;
  MemoryBudget& budget_;
  std::deque<Entry> entries_;
};

}  // namespace headwater
