#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/memory_budget.h"
#include "ingest/business_time.h"
#include "ingest/growing_table.h"
#include "ingest/ingest_state.h"
#include "sync/rejects.h"
#include "sync/source_spec.h"

namespace headwater {

// A parcel on its way to a table. It may have been decoded ahead, beside others, and that counts if
// the table's columns are still the same.
struct Load {
  Parcel parcel;
  std::shared_ptr<const Schema> decoded_for;
  std::optional<Decoded> decoded;
  MemoryBudget::Lease lease;
};

// What a job leaves.
struct LoadResult {
  std::shared_ptr<const Schema> columns;
  std::string table_uuid;
  std::optional<IngestState> durable;  // Once the source's record has it, if it is not committed.
  Timestamp upkeep_at = Timestamp::max();
  bool holds_rows = false;       // In memory.
  std::optional<Error> failure;  // What came before it is durable.
  bool paused = false;           // Nothing since the last commit is.
};

// Writes one table's messages and keeps its state. It runs one job at a time, on any thread.
class Loader {
 public:
  // `spec` and `context` must outlive it. `record` may be null.
  Loader(const IngestTable& spec, const SyncContext& context, const TableRecord* record);

  // As a job that did nothing would leave it.
  LoadResult Describe() const;

  // Where it is to go on from.
  Subscription Resume() const;

  // Takes the loads, and then with `commit` makes all durable. It keeps rows in memory until there
  // are enough to fold, or until a job has no loads.
  LoadResult Run(std::vector<std::shared_ptr<Load>> loads, bool commit);

  // Does the upkeep that is due, and waits for it.
  void Settle(const std::stop_token& stop);

 private:
  void Take(Load& load);
  Decoded DecodeToFit(Load& load, MessageIndex at);
  void Pass(const Parcel& parcel, MessageIndex begin, MessageIndex end);
  void Flush();
  bool HasUncommitted() const;
  void Commit();
  void Expire();

  const IngestTable& spec_;
  const SyncContext& context_;
  DecodeRules rules_;  // With the columns that have proved unable to widen.
  GrowingTable table_;
  Rejects rejects_;
  IngestState state_;
  BusinessTime time_;
  std::optional<Timestamp> expired_before_;
  bool has_dropped_ = false;  // Since the last commit.

  // Since the last commit.
  std::vector<ChangeBatch> unstaged_;
  int64_t unstaged_bytes_ = 0;
  MemoryBudget::Lease lease_;
  std::vector<Tombstones::Entry> taken_;
  std::vector<std::string> stand_ins_;  // Taken files that keep a cursor until there is a table.
  bool has_ended_export_ = false;

  std::optional<Error> failure_;
  Timestamp upkeep_at_;
};

}  // namespace headwater
