#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/shaper.h"
#include "model/source.h"
#include "sync/change_log.h"
#include "sync/commit_queue.h"
#include "sync/log_check.h"
#include "sync/recent_changes.h"
#include "sync/shard_state.h"
#include "sync/source_spec.h"
#include "sync/table_reads.h"

namespace headwater {

// Weaves one shard's stream and copy into steps for its table's writer, for as long as one
// connection lasts. It has no thread and no socket. A method that throws an input error leaves it
// fit only to be dropped, which loses nothing but the steps that were not taken.
class ShardFollower {
 public:
  struct Setup {
    std::string title;  // For the log.
    std::vector<int> source_key;
    std::unique_ptr<Shaper> shaper;
    ShardState state;
    LogPosition stream_start{};
    LogPosition log_end{};  // Past every change of definition that `state` answers to.
    bool keeps_changes = false;
    std::filesystem::path spool_folder;
  };

  // Whole transactions and chunks, and the state after them.
  struct Progress {
    std::vector<WriteStep> steps;
    ShardState state;
    bool must_commit = false;
    std::optional<Timestamp> since;  // When the first of it came.
    int64_t bytes = 0;
  };

  ShardFollower(Setup setup, SyncMemory& memory);

  // From the stream: the shard's changes, and then the position that they reach, unless they are a
  // piece of a transaction. Pieces wait on local disk.
  void Append(TableChanges changes, bool is_piece);
  void Reach(const LogPosition& reached, Timestamp watermark);

  // `latest` is the newest view of the source.
  bool WantsReads() const { return !plan().done() || reads_.rereading(); }
  std::optional<Read> StartRead(int64_t chunk_bytes, const std::shared_ptr<const ReadView>& latest);
  void FinishRead(Read read);
  void ForgetSeenBy(const ReadView& latest);
  size_t outstanding_reads() const { return reads_.outstanding(); }

  // Takes values that the shaper left in `source_keys`, unless it is busy with earlier ones.
  void Reread(std::vector<std::string> keys);

  // Compares the shard with its source. Its copy must be done, and no other check under way.
  void StartCheck(Reading reading);

  const Progress& progress() const { return progress_; }
  Progress TakeProgress();

  // Whether all up to the log's end as it was has been read, so that only committing it is left.
  bool HasReadAll() const { return reached_ >= log_end_ && !WantsReads(); }
  LogPosition log_end() const { return log_end_; }

  LogCheck& log_check() { return log_check_; }
  const CopyPlan& plan() const { return check_ ? check_->plan : progress_.state.copy; }
  int64_t rows_read() const { return rows_read_; }

 private:
  struct Check {
    Reading reading;
    CopyPlan plan;
  };

  ShardState& state() { return progress_.state; }
  CopyPlan& mutable_plan() { return check_ ? check_->plan : state().copy; }
  std::optional<Reading> reading() const;
  void Push(WriteStep step);
  void NoteNews();
  bool AwaitsReview(const CopyPlan& copy) const;
  void RefreshIfOutdated();
  void CloseTransactions();
  void ApplyReadyReads();
  void ApplyRead(Read read);
  void ApplyRows(ChangeBatch rows, std::optional<Reading> reading);
  void CountNulled(const NulledCounts& counts);

  std::string title_;
  std::unique_ptr<Shaper> shaper_;
  std::optional<ChangeLog> change_log_;
  std::filesystem::path spool_folder_;
  SyncMemory& memory_;
  Progress progress_;

  // What has come since the stream last reached a position.
  std::unique_ptr<Journal> spool_;
  std::optional<ChangeBatch> last_;
  std::optional<LogWitness> witness_;
  NulledCounts nulled_;
  bool has_unlogged_ = false;

  LogPosition log_end_;
  LogPosition reached_{};
  LogCheck log_check_;
  RecentChanges recent_;
  TableReads reads_;
  std::optional<Check> check_;
  std::optional<int64_t> begun_;  // The number of the plan whose review has begun.
  int64_t rows_read_ = 0;
};

}  // namespace headwater
