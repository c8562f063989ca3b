#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "sync/commit_queue.h"
#include "table/writer.h"

namespace headwater {

struct WriteResult {
  std::optional<CommittedState> committed;  // If the job committed.
  std::vector<std::string> awaited;         // The source keys of the rows to read again.

  // Set if too many keys came to be awaited and were given up. The copy with this number, or one
  // before it, no longer completes the table.
  std::optional<int64_t> voided_copy;
};

// Runs a table's write jobs, one at a time, on whichever thread calls it. The first opens the
// writer, which may take long if the index has to be built.
class JobWriter {
 public:
  JobWriter(iceberg::Table table, WriterOptions options, ThreadPool& pool)
      : table_(std::move(table)), options_(std::move(options)), pool_(pool) {}

  WriteResult Run(WriteJob job);

 private:
  std::optional<iceberg::Table> table_;
  WriterOptions options_;
  ThreadPool& pool_;
  std::optional<TableWriter> writer_;
  bool abandoned_keys_ = false;
  std::optional<int64_t> voided_copy_;
};

}  // namespace headwater
