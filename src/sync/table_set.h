#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "sync/attach.h"
#include "sync/follow.h"
#include "sync/job_writer.h"
#include "sync/source_record.h"
#include "sync/table_follower.h"

namespace headwater {

// Whether the error is the fault of one table, so that trying again would not help and the source's
// other tables can go on.
bool StopsOneTable(const Error& error);

// The tables of one source: which are being followed, which have stopped and why, and how much of
// the log they still need. It keeps the source's record.
class TableSet {
 public:
  struct Active {
    const TableSpec& spec;
    TableFollower follower;
    std::shared_ptr<JobWriter> writer;  // Shared with the job that is running.
    bool caught_up = false;
    bool copying = false;
  };

  // Attaches each selected table, opens the log, and stops the tables that cannot go on from it.
  // The arguments must outlive the set.
  TableSet(const SourceSpec& spec, const SyncContext& context, const FollowListener& listener,
           Source& source);

  std::map<TableHandle, Active>& active() { return active_; }
  const LogExtent& log() const { return log_; }
  std::unique_ptr<ChangeStream> OpenStream(Source& source) const;

  // Runs `step` on the table if it is active. An error that is the table's own stops it; with
  // `is_gap`, until it is copied afresh. Other errors pass through.
  void With(TableHandle handle, const std::function<void(Active&)>& step, bool is_gap = false);
  void ForEach(const std::function<void(TableHandle, Active&)>& step, bool is_gap = false);

  // Leaves the table alone from now on, and keeps the log for it.
  void Pause(TableHandle handle);
  bool any_paused() const { return !paused_.empty(); }
  bool AnyResumed();

  // Says whether the record held another.
  bool SetShape(const Active& table, const std::string& shape);

  // Saves the record if it has anything new to say, and returns what may then be acknowledged.
  // `running` is false for the last report.
  std::optional<LogPosition> Report(bool running);

 private:
  struct Candidate {
    const TableSpec& spec;
    AttachedTable attached;
    std::optional<CommittedState> committed;
  };

  std::optional<Candidate> Prepare(const TableSpec& spec, Source& source);
  void Activate(std::list<Candidate> candidates, bool log_is_new);
  void Stop(const TableSpec& spec, const Error& error, bool is_gap);
  void Retire(Active& table, bool keep_log);
  bool Note(const Active& table);
  void Hold(std::optional<LogPosition> position);

  const SyncContext& context_;
  const FollowListener& listener_;
  SourceRecordFile file_;
  SourceRecord record_;
  bool record_changed_ = true;
  Timestamp saved_at_;
  LogExtent log_;
  LogPosition stream_start_{};
  std::map<TableHandle, LogPosition> first_positions_;
  std::map<TableHandle, Active> active_;
  std::map<std::shared_ptr<iceberg::Catalog>, std::optional<iceberg::Table>>
      paused_;  // As last seen.

  // The least position that a table which is not active needs.
  LogPosition held_{~uint64_t{0}};
};

}  // namespace headwater
