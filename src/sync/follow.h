#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/thread_pool.h"
#include "model/source.h"
#include "store/object_store.h"
#include "sync/progress.h"
#include "sync/table_follower.h"
#include "sync/table_spec.h"

namespace headwater {

struct SourceSpec {
  std::string name;
  std::function<std::unique_ptr<Source>(const std::stop_token&)> connect;
  int copy_workers = 1;
  int64_t copy_chunk_bytes = 0;
  std::vector<TableSpec> tables;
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

struct FollowListener {
  // A table has stopped, and the others go on. The error names it.
  std::function<void(const Error&)> on_table_stopped;

  // Something was made durable, so whatever failed before has been got past.
  std::function<void()> on_headway;
};

// Keeps the source's tables up to date until `stop`, or until none can go on. It starts from what
// the warehouse holds and keeps nothing, so the answer to any error it throws is to call it again.
void FollowSource(const SourceSpec& spec, const SyncContext& context,
                  const FollowListener& listener, const std::stop_token& stop);

// Whether calling FollowSource again can help, with nothing changed by hand.
bool MayPass(const Error& error);

// Leaves the error where `status` shows it, unless another process is following the source. It is
// called when things are going wrong, so it does not throw.
void RecordSourceError(const std::string& source, const SyncContext& context, const Error& error);

}  // namespace headwater
