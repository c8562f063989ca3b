#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "ingest/loader.h"
#include "sync/tasks.h"

namespace headwater {

// One table's queue. It has parcels decoded side by side, and gives them to its loader in order. It
// belongs to the thread that serves the tasks, and never waits.
class Intake {
 public:
  // The first three arguments must outlive it and its tasks. It reads the table's metadata.
  Intake(const IngestTable& spec, const SyncContext& context, Tasks& tasks, TableRecord record);

  const IngestTable& spec() const { return spec_; }
  Subscription Resume() const { return loader_->Resume(); }

  // Whether it takes parcels.
  bool is_open() const { return is_active() && !has_ended_; }
  void Take(Parcel parcel);

  // Starts what is due. With `hurry` it commits as soon as it has all that is queued.
  void Step(bool hurry);
  Timestamp due_at() const;

  // All that it has taken is durable, or never will be.
  bool is_settled() const {
    return !is_running_ && decoding_ == 0 && (!is_active() || (queue_.empty() && !commit_at_));
  }

  // Afterwards, for `run --once`.
  void Settle(const std::stop_token& stop);

  bool is_paused() const { return is_paused_; }
  bool has_ended() const { return has_ended_; }
  bool has_committed() const { return has_committed_; }  // In this session.
  bool has_skipped_gap() const { return has_skipped_gap_; }

  // For the source's record, and what of that is durable.
  const TableRecord& record() const { return record_; }
  const IngestState& state() const { return state_; }

  // Whether those have changed in more than their times since the last call.
  bool TakeNews() { return std::exchange(has_news_, false); }

 private:
  struct Queued {
    std::shared_ptr<Load> load;
    int64_t bytes = 0;
    bool is_started = false;
    bool is_ready = false;
    bool grows = false;
  };

  bool is_active() const { return loader_ && !is_paused_ && !record_.error; }
  void StartDecoding();
  void StartJob(size_t loads, bool commit);
  void Absorb(LoadResult result);

  // An error that is the table's own stops it. Others pass through.
  void Guard(const std::function<void()>& step);
  void Fail(const Error& error);

  const IngestTable& spec_;
  const SyncContext& context_;
  Tasks& tasks_;
  std::unique_ptr<Loader> loader_;
  TableRecord record_;
  IngestState state_;
  std::shared_ptr<const Schema> columns_;

  std::deque<Queued> queue_;
  int decoding_ = 0;
  bool is_running_ = false;
  bool is_growing_ = false;  // The job that is running changes the columns.
  std::optional<Timestamp> commit_at_;
  Timestamp upkeep_at_ = Timestamp::max();

  bool holds_rows_ = false;
  bool is_paused_ = false;
  bool has_ended_ = false;
  bool has_committed_ = false;
  bool has_skipped_gap_ = false;
  bool has_news_ = true;
};

}  // namespace headwater
