#pragma once

#include <functional>
#include <future>
#include <set>
#include <stop_token>
#include <unordered_map>
#include <vector>

#include "base/thread_pool.h"
#include "table/compaction_plan.h"
#include "table/sweep.h"
#include "table/writer.h"

namespace headwater {

// Keeps a table in shape beside its writer: compacts, thins snapshots and sweeps. The slow parts
// run on a pool, one at a time. It is used by whichever thread uses the writer.
class Upkeep {
 public:
  // Both must outlive it. The writer's own thread must not be the pool's.
  Upkeep(TableWriter& writer, ThreadPool& pool) : writer_(writer), pool_(pool) {}
  ~Upkeep() { cancel_.request_stop(); }

  // Commits work that has finished and starts what is due, unless the writer is in progress. A
  // writer that has run far ahead compacts too, or waits, which slows the source. Returns when to
  // call it again.
  Timestamp Step();

  // Works until nothing is due, on the pool and on this thread.
  void Settle(const std::stop_token& stop);

  // Rewrites the files that are there now, until they are few and hold no deleted row; or only for
  // the latter. Nothing may be under way.
  enum class Goal { kFewFiles, kNoDeletedRows };
  void CompactNow(Goal goal);

  // Thins snapshots, deletes what has been unused for `grace`, and says how many files that was.
  size_t SweepNow(Duration grace);

  // Likewise, with no thinning.
  size_t SweepNow(Sweep& sweep);

 private:
  using Continuation = std::move_only_function<void()>;
  using Task = std::move_only_function<Continuation()>;

  // Half leaves the rest of what is due to the other thread.
  enum class Share { kAll, kHalf, kOneGroup };

  void Advance(Share share);
  bool IsFarBehind() const;
  void Help(Share share);
  std::vector<FileGroup> Plan(Share share);
  Task CompactionOf(std::span<const FileGroup> groups);
  void ExpireSnapshots();
  void Fence(const Sweep& sweep);
  void StartSweep();
  std::vector<FileFacts> Facts();

  TableWriter& writer_;
  ThreadPool& pool_;
  std::stop_source cancel_;
  std::future<Continuation> task_;
  std::set<FileNumber> busy_;  // The inputs of `task_`.
  FileNumber next_file_at_start_ = 0;
  Timestamp began_at_ = Now();
  Timestamp sweep_at_;
  int lost_in_a_row_ = 0;
  std::unordered_map<FileNumber, int64_t> bytes_per_row_;
};

}  // namespace headwater
