#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/memory_budget.h"
#include "base/thread_pool.h"
#include "model/source.h"
#include "store/object_store.h"
#include "sync/progress.h"
#include "sync/table_spec.h"

namespace headwater {

// One database, with one log.
struct HostSpec {
  std::string name;
  std::function<std::unique_ptr<Source>(const std::stop_token&)> connect;
};

struct SourceSpec {
  std::string name;
  std::vector<HostSpec> hosts;
  int copy_workers = 1;  // For each host, like the rate.
  int64_t copy_chunk_bytes = 0;
  std::optional<int64_t> copy_bytes_per_second;
  int64_t max_retained_log = 0;
  Duration tick{};  // How often it is looked at: its shortest commit interval, up to a second.
  std::vector<TableSpec> tables;
  std::vector<TableFamily> families;

  // Whether a host must list its tables for us to know which to follow.
  bool lists_tables() const {
    return !families.empty() || std::ranges::any_of(tables, &TableSpec::is_listed);
  }
};

// How one process shares out its `memory_limit` among all sources and tables. The rest is for the
// copies that staging makes, Parquet's buffers, the index and the program itself.
struct SyncMemory {
  explicit SyncMemory(int64_t limit)
      : queued(limit / 6),
        recent(limit / 16),
        job_bytes(limit / 24),
        read_bytes(limit / 12),
        decoding_bytes(limit / 32) {}

  MemoryBudget queued;     // Changes on their way to a writer.
  MemoryBudget recent;     // Changes kept to bring chunks up to date.
  int64_t job_bytes;       // What a writer stages at once.
  int64_t read_bytes;      // The chunks of one source that are being read or wait for the stream.
  int64_t decoding_bytes;  // The deliveries that one source's streams are filling.
};

// What all the sources of a process share.
struct SyncContext {
  std::shared_ptr<ObjectStore> store;
  std::string warehouse;
  std::string process;  // See SourceRecord.
  ThreadPool& pool;
  ThreadPool& upkeep_pool;
  SyncMemory& memory;
  bool once = false;  // Return once the tables hold all that the source had at the start.
  ProgressListener on_progress;
};

// The error for two hosts that are one.
inline Error SameDatabase(const std::string& host, const std::string& other) {
  return {ErrorKind::kConfig,
          "the shards " + std::min(host, other) + " and " + std::max(host, other) +
              " reach the same database",
          "Remove one of them. A wildcard in `table` takes in all the schemas of a database."};
}

// How long `once` keeps trying after a failure.
inline constexpr Duration kPatienceOfOnce = std::chrono::seconds(5);

}  // namespace headwater
