#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "derive/derived_state.h"
#include "derive/failing_rows.h"
#include "derive/rebuild.h"
#include "derive/refresher.h"

namespace headwater {

// What the derived tables of a process share.
struct DeriveContext {
  ThreadPool& pool;  // For merging indexes.
  ThreadPool& upkeep_pool;
  bool once = false;           // Every table is due, whatever its `every`.
  bool keeps_no_past = false;  // No input is to keep a snapshot before the one that was last read.
  std::stop_token stop;
  mutable std::mutex building;  // A large new table takes all cores, and much of the memory.
};

// The snapshots that a table is to be computed from.
struct Target {
  std::vector<Version> inputs;
  std::map<std::string, DerivedState::Origin> origins;
  Timestamp time;  // Alike for a whole wave, so that tables with `every` fall due together.
};

// Keeps one derived table. After any error, drop it. One thread at a time uses it.
class DerivedTable {
 public:
  // Both must outlive it.
  DerivedTable(const DerivedSpec& spec, const DeriveContext& context)
      : spec_(spec), context_(context) {}

  // Commits the table's rows for the target, unless it has them, is paused, or is not yet due.
  // Then it commits one piece of a backfill, if there is one, and says whether more remain.
  bool Advance(const Target& target);

  // Takes in what others have committed.
  void Refresh();

  // Does what upkeep is due.
  void KeepUp();

  // Null until it has been created.
  const iceberg::Table* table() const;

 private:
  const Program& program() const { return computation_.value().program; }
  bool IsDue(const Target& target) const;
  bool HasNews(const Target& target) const;
  void Bind(const Target& target);
  void Open();
  bool AdvanceInputs(const Target& target);
  void Reopen();
  Rebuilt Stage(const std::function<Rebuilt()>& compute);
  void CatchUp(const Target& target);
  Rebuilt BuildAnew();
  void Backfill(const Target& target, const BackfillRequest& request);
  void Commit(const Target& target, const Rebuilt& rebuilt, bool is_whole);
  void MoveBookmarks(const Target& target) const;

  const DerivedSpec& spec_;
  const DeriveContext& context_;
  std::optional<iceberg::Table> stored_;  // Until it is opened for writing.
  std::optional<Output> output_;
  std::optional<DerivedState> state_;
  Timestamp upkeep_at_;

  std::vector<InputLayout> layouts_;
  std::optional<Computation> computation_;
  std::optional<Refresher> refresher_;
  std::optional<Slicer> slicer_;  // During a backfill.
  std::optional<FailingRows> failing_;
};

// What the request would compute. Throws an input or config error.
Slice SliceToBackfill(const Computation& computation, const BackfillRequest& request);

}  // namespace headwater
