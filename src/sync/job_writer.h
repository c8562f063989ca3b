#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

#include "sync/commit_queue.h"
#include "sync/source_spec.h"
#include "sync/verdict.h"
#include "table/upkeep.h"
#include "table/writer.h"

namespace headwater {

// Each map is by shard.
struct WriteResult {
  std::string table_uuid;
  std::optional<TableState> committed;                      // If the job committed.
  std::map<std::string, std::vector<std::string>> awaited;  // The source keys to read again.
  std::map<std::string, Verdict> verdicts;                  // Of the checks that ended.

  // The copy with this number, or one before it, no longer completes the shard.
  std::map<std::string, int64_t> voided_copies;

  Timestamp upkeep_at;  // When the table wants a job even if it has no changes.
  bool paused = false;  // The table has been paused, so the job was not done.
};

// Runs a table's write jobs, one at a time, on whichever thread calls it. The first opens the
// writer, which may take long if the index has to be built.
class JobWriter {
 public:
  // The table, or what to make it with.
  using Origin = std::variant<iceberg::Table, iceberg::Definition>;

  // `spec` and `context` must outlive it.
  JobWriter(Origin origin, TableState state, const TableSpec& spec, const SyncContext& context)
      : origin_(std::move(origin)), state_(std::move(state)), spec_(spec), context_(context) {}

  WriteResult Run(WriteJob job);

  // Does the upkeep that is due, and waits for it.
  void Settle(const std::stop_token& stop);

 private:
  void Open(iceberg::Table table);
  const iceberg::Table& table() const;
  void Write(WriteJob job);
  void Absorb(ShardUpdate& update);
  void Apply(ChangeBatch changes);
  void Flush();
  void StepReview(const std::string& name, const WriteStep& step, const Projection& projection);
  void Compare(const std::string& name, const WriteStep& step, const Projection& projection);
  void EndReview(const std::string& name, Reading reading);
  void AbandonExcessKeys();
  void Commit(bool incomplete, const TableWriter::MakeEdit& make_edit = {});
  ShardScope ScopeOf(const std::string& name) const;
  std::string OwnerOf(const AwaitedKey& key) const;

  Origin origin_;
  TableState state_;
  const TableSpec& spec_;
  const SyncContext& context_;
  std::optional<TableWriter> writer_;
  std::optional<Upkeep> upkeep_;
  std::optional<std::string> definitions_;   // Of `state_`, once serialized.
  std::map<std::string, Verdict> verdicts_;  // Of the checks under way.
  std::map<std::string, int64_t> voided_copies_;

  // Of the job that is running.
  std::vector<ChangeBatch> unstaged_;
  int64_t unstaged_bytes_ = 0;
  WriteResult result_;
};

}  // namespace headwater
