#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sync/mirror.h"
#include "sync/source_record.h"
#include "sync/source_spec.h"

namespace headwater {

// The tables of one source, and the record that is kept of them.
class MirrorSet {
 public:
  // Reads the warehouse. The arguments must outlive the set.
  MirrorSet(const SourceSpec& spec, const SyncContext& context, const MirrorEvents& events);

  // It only grows, and its tables stay where they are.
  std::deque<Mirror>& all() { return mirrors_; }
  Mirror* Find(const std::string& name);
  Mirror& Of(const Enrolment& enrolment) { return *Find(enrolment.spec->name); }

  // Whether this one of the tables that a host lists matters.
  bool IsListedFor(const TableName& table) const;

  // See Mirror. It first makes the tables of families that `listed` calls for.
  std::vector<Enrolment> Enrol(const std::string& host, std::span<const TableName> listed,
                               const LogExtent& log);
  void HostSeen(const std::string& host);

  // The host's tables that only lake tables which have left the config read. It gives each once.
  std::vector<TableName> TakeForgotten(const std::string& host);

  // Whether a table whose positions cannot be read may need the host's log. Past `max_retained_log`
  // it lets go.
  bool KeepsLogForUnreadable(const std::string& host);

  const SourceRecord& record() const { return record_; }
  void SetHostRecord(const std::string& host, HostRecord now);

  // Saves the record if it has anything new to say. `running` is false for the last report.
  void Report(bool running);

 private:
  void Add(TableSpec spec);
  void LoadFrom(size_t first);

  const SourceSpec& spec_;
  const SyncContext& context_;
  const MirrorEvents& events_;
  SourceRecordFile file_;
  SourceRecord record_;
  bool record_changed_ = true;
  std::set<std::string> seen_hosts_;
  std::deque<Mirror> mirrors_;
  std::map<std::string, Mirror*> by_folded_name_;
};

// The config's tables, and those that its families have made so far.
std::vector<TableSpec> KnownTables(const SourceSpec& spec, const SourceRecord& record);

}  // namespace headwater
