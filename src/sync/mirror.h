#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sync/commit_queue.h"
#include "sync/enrolment.h"
#include "sync/job_writer.h"
#include "sync/member.h"
#include "sync/table_layout.h"

namespace headwater {

// How tables speak to whoever keeps them. Each text and error names its table.
struct MirrorEvents {
  enum class Weight { kRoutine, kNotable, kWarning };

  std::function<void(Weight, const std::string& text)> on_decision;
  std::function<void(const Error&)> on_stop;
  std::function<void(const std::string& host)> relink;  // Its shards are to be enrolled again.
};

// The first multiple of `interval` after `time`. Tables with one interval thus commit together.
inline Timestamp NextBoundary(Timestamp time, Duration interval) {
  return time - time.time_since_epoch() % interval + interval;
}

// A lake table and the shards that fill it. It decides which shards it takes and what becomes of
// its columns, and joins their changes into commits. Only Load does I/O.
class Mirror {
 public:
  // `context` and `events` must outlive it.
  Mirror(TableSpec spec, const SyncContext& context, const MirrorEvents& events)
      : spec_(std::move(spec)), context_(context), events_(events) {}

  // Reads what the warehouse holds. Any thread may call it, and then Begin follows.
  void Load(const SourceRecord& record, const std::vector<HostSpec>& hosts);
  void Begin();

  const TableSpec& spec() const { return spec_; }
  std::map<std::string, Member>& members() { return members_; }
  const std::map<std::string, Member>& members() const { return members_; }
  bool active() const { return spec_.selected && !paused_ && !error_; }
  bool paused() const { return paused_; }
  const std::optional<Error>& error() const { return error_; }
  bool unreadable() const { return unreadable_; }  // So what log it needs is not known.
  std::string TitleOf(const Member& member) const;

  // Of admission.cc. `listed` is what the host has now. Each enrolment is run, then admitted or
  // halted, and HostSeen follows.
  void Enrol(const std::string& host, std::span<const TableName> listed, const LogExtent& log,
             std::vector<Enrolment>& enrolments);
  bool Admit(const Enrolment& enrolment, const LogExtent& log);
  void HostSeen(const std::string& host) { unseen_hosts_.erase(host); }
  void Stop(Member& member, Halt halt);

  // Removes the rows of the shards that have been gone for `patience`, once no other is being
  // copied: they may be moving there.
  bool HasShardsToRetire(Duration patience) const;
  void Retire();

  // Takes what a follower has made, now that its source has been checked.
  void Release(Member& member, ShardFollower::Progress progress, const TableCheck& check);
  bool IsWaitingFor(const Member& member) const { return member.last_item > done_item_; }

  // With `hurry`, changes do not wait for the commit interval, and upkeep is no reason for a job.
  // While `more_to_come`, they wait a little longer, to go in one commit with other hosts'.
  bool HasJob(bool hurry, bool more_to_come) const;
  std::move_only_function<WriteResult()> StartJob(bool hurry);
  void FinishJob(WriteResult result);
  void Fail(const Error& error);
  void Settle(const std::stop_token& stop);
  std::optional<Timestamp> due_at() const { return writing_ ? std::nullopt : due_at_; }

  // Whether each shard that is being followed has been committed up to where its log ended.
  bool HasCaughtUp();
  bool HasReadAll() const;
  bool IsResumed();

  // False if nothing short of another config or another run can make it follow anything.
  bool MayGoOn() const;

  TableRecord ToRecord() const;
  std::vector<Error> Errors() const;

 private:
  void LoadTable(const SourceRecord& record);
  std::optional<Enrolment> Prepare(Member& member, const LogExtent& log);
  bool IsApproved(Member& member, const std::string& change);
  void Unfollow(Member& member);
  void MarkGone(Member& member);
  ColumnFit Fit(const Member& member, ColumnMap wanted, bool same_ids) const;
  void Accept(Member& member, const Enrolment& enrolment, const ColumnFit& fit,
              const LogExtent& log);
  void ChangeLake(const Member& cause, const ColumnFit& fit);
  void Announce(const ColumnChange& change) const;
  void WakeDisagreeing() const;
  void Refresh(Member& member);
  void Enqueue(WriteJob item, Timestamp since);
  void Suspend();
  bool HasChangesDue(bool hurry, bool more_to_come) const;
  bool IsIncomplete() const;
  bool HasBecomeLive() const;
  bool CanGoOnFromRows(const Member& member, const FollowedTable& followed,
                       const ColumnFit& fit) const;
  void CheckKeepsColumns(const ColumnFit& fit) const;
  void Decide(MirrorEvents::Weight weight, const Member* member, const std::string& text) const;

  const TableSpec spec_;
  const SyncContext& context_;
  const MirrorEvents& events_;

  std::map<std::string, Member> members_;
  std::set<std::string> unseen_hosts_;  // They may have shards that it does not know.
  Schema columns_;                      // That its source fills, after all that is queued.
  std::vector<PartitionTerm> partitioning_;

  std::string uuid_;
  std::optional<iceberg::Table> paused_table_;  // As last seen.
  std::optional<Error> error_;
  bool paused_ = false;
  bool unreadable_ = false;
  bool live_ = false;
  bool has_awaited_ = false;
  size_t columns_taken_over_ = 0;  // Of a table that had rows before it had a shard.

  std::shared_ptr<JobWriter> writer_;  // Shared with the job that is running.
  CommitQueue queue_;
  int64_t done_item_ = 0;
  int64_t job_item_ = 0;  // The last of the job that is running.
  std::optional<Timestamp> due_at_;
  Timestamp not_before_;
  Timestamp upkeep_at_;
  bool opened_ = false;
  bool writing_ = false;
};

}  // namespace headwater
