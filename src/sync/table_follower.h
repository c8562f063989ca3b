#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/memory_budget.h"
#include "model/shaper.h"
#include "model/source.h"
#include "sync/change_log.h"
#include "sync/commit_queue.h"
#include "sync/job_writer.h"
#include "sync/log_check.h"
#include "sync/progress.h"
#include "sync/recent_changes.h"
#include "sync/shard_state.h"
#include "sync/table_reads.h"

namespace headwater {

// How one process shares out its `memory_limit` among all sources and tables. The rest is for the
// copies that staging makes, Parquet's buffers, the index and the program itself.
struct SyncMemory {
  explicit SyncMemory(int64_t limit)
      : queued(limit / 6), recent(limit / 16), job_bytes(limit / 24), read_bytes(limit / 12) {}

  MemoryBudget queued;  // Changes on their way to a writer.
  MemoryBudget recent;  // Changes kept to bring chunks up to date.
  int64_t job_bytes;    // What a writer stages at once.
  int64_t read_bytes;   // The chunks of one source that are being read or wait for the stream.
};

// Weaves one table's stream and copy into jobs for its writer. It has no thread and does no I/O.
// A method that throws an input error leaves the table fit only to be stopped.
class TableFollower {
 public:
  struct Setup {
    std::string name;
    std::vector<int> source_key;
    std::unique_ptr<Shaper> shaper;
    Duration commit_interval{};
    ShardState state;
    std::optional<CommittedState> committed;
    LogPosition stream_start{};
    bool keeps_changes = false;
  };

  TableFollower(Setup setup, SyncMemory& memory);

  // From the stream: the table's changes, and then the position that they reach, if they do.
  void Append(TableChanges changes);
  void Reach(LogPosition reached, Timestamp watermark);

  // `latest` is the newest view of the source.
  std::optional<Read> StartRead(int64_t chunk_bytes, const std::shared_ptr<const ReadView>& latest);
  void FinishRead(Read read);
  void ForgetSeenBy(const ReadView& latest);
  size_t outstanding_reads() const { return reads_.outstanding(); }

  // With `hurry`, what is whole does not wait for the commit interval, and upkeep is no reason for
  // a job.
  bool HasJob(bool hurry) const;
  WriteJob StartJob(bool hurry);
  void FinishJob(WriteResult result);

  // See TableCheck. What is committed meanwhile is not `live`.
  void set_in_doubt(bool in_doubt) { in_doubt_ = in_doubt; }

  // When a job will be due if nothing else happens.
  std::optional<Timestamp> due_at() const { return writing_ ? std::nullopt : due_at_; }
  bool writing() const { return writing_; }

  // The last commit, moved on to the stream's position if no change has come since.
  const std::optional<CommittedState>& committed() const { return committed_; }

  // The log before this is not needed. Nothing while the log is still being checked.
  std::optional<LogPosition> durable() const;

  // Whether all up to `target` has been read, so that only committing it is left.
  bool HasRead(LogPosition target) const;

  LogCheck& log_check() { return log_check_; }
  CopyProgress progress() const;

 private:
  bool HasChangesDue(bool hurry) const;
  void Seal();
  void ApplyReadyReads();
  void ApplyRead(Read read);
  void CountNulled(const NulledCounts& counts);

  std::string name_;
  std::unique_ptr<Shaper> shaper_;
  std::optional<ChangeLog> change_log_;
  Duration commit_interval_;
  SyncMemory& memory_;

  ShardState state_;  // After all that is queued.
  std::optional<CommittedState> committed_;
  LogPosition first_position_;
  LogPosition reached_{};
  LogCheck log_check_;
  RecentChanges recent_;
  TableReads reads_;
  CommitQueue queue_;
  std::optional<Timestamp> due_at_;
  Timestamp upkeep_at_;
  bool opened_ = false;
  bool writing_ = false;
  bool in_doubt_ = false;
  int64_t copied_rows_ = 0;
};

}  // namespace headwater
