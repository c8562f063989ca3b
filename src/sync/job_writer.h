#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "sync/commit_queue.h"
#include "table/upkeep.h"
#include "table/writer.h"

namespace headwater {

struct WriteResult {
  std::optional<CommittedState> committed;  // If the job committed.
  std::vector<std::string> awaited;         // The source keys of the rows to read again.

  // Set if too many keys came to be awaited and were given up. The copy with this number, or one
  // before it, no longer completes the table.
  std::optional<int64_t> voided_copy;

  Timestamp upkeep_at;  // When the table wants a job even if it has no changes.
  bool paused = false;  // The table has been paused, so the job was not done.
};

// Runs a table's write jobs, one at a time, on whichever thread calls it. The first opens the
// writer, which may take long if the index has to be built.
class JobWriter {
 public:
  JobWriter(iceberg::Table table, WriterOptions options, ThreadPool& pool, ThreadPool& upkeep_pool)
      : opened_(std::move(table)),
        options_(std::move(options)),
        pool_(pool),
        upkeep_pool_(upkeep_pool) {}

  WriteResult Run(WriteJob job);

  // Does the upkeep that is due, and waits for it.
  void Settle(const std::stop_token& stop);

 private:
  WriteResult Write(WriteJob job);

  iceberg::Table opened_;
  WriterOptions options_;
  ThreadPool& pool_;
  ThreadPool& upkeep_pool_;
  std::optional<TableWriter> writer_;
  std::optional<Upkeep> upkeep_;
  bool abandoned_keys_ = false;
  std::optional<int64_t> voided_copy_;
};

}  // namespace headwater
