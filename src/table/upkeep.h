#pragma once

#include <functional>
#include <future>
#include <stop_token>
#include <unordered_map>
#include <vector>

#include "base/thread_pool.h"
#include "table/compaction_plan.h"
#include "table/writer.h"

namespace headwater {

// Keeps a table in shape beside its writer: compacts, thins snapshots and sweeps. The slow parts
// run on a pool, one at a time. It is used by whichever thread uses the writer.
class Upkeep {
 public:
  // Both must outlive it. The writer's own thread must not be the pool's.
  Upkeep(TableWriter& writer, ThreadPool& pool) : writer_(writer), pool_(pool) {}
  ~Upkeep() { cancel_.request_stop(); }

  // Commits work that has finished and starts what is due, unless the writer is in progress. It
  // waits if the writer has run far ahead, which slows the source. Returns when to call it again.
  Timestamp Step();

  // Works until nothing is due.
  void Settle(const std::stop_token& stop);

  // Rewrites the files that are there now, until they are few and hold no deleted row; or only for
  // the latter. Nothing may be under way.
  enum class Goal { kFewFiles, kNoDeletedRows };
  void CompactNow(Goal goal);

  // Thins snapshots, deletes what has been unused for `grace`, and says how many files that was.
  size_t SweepNow(Duration grace);

 private:
  using Continuation = std::move_only_function<void()>;

  bool IsFarBehind() const;
  void StartWhatIsDue();
  void StartCompaction(std::span<const FileGroup> groups);
  void StartSweep(Duration grace);
  void Finish();
  std::vector<FileFacts> Facts();

  TableWriter& writer_;
  ThreadPool& pool_;
  std::stop_source cancel_;
  std::future<Continuation> task_;
  FileNumber next_file_at_start_ = 0;
  Timestamp sweep_at_;
  size_t swept_ = 0;
  int lost_in_a_row_ = 0;
  std::unordered_map<FileNumber, int64_t> bytes_per_row_;
};

}  // namespace headwater
