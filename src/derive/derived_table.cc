#include "derive/derived_table.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <ranges>
#include <utility>

#include "base/faults.h"
#include "iceberg/catalog.h"
#include "sync/shard_state.h"
#include "table/bookmark.h"
#include "table/own_state.h"

namespace headwater {
namespace {

bool IsCopying(const Version& input) {
  const iceberg::Properties& summary = input.snapshot->summary;
  return summary.contains(kStateKey) && summary.at(kStateKey) == "copying";
}

void CheckIsOurs(const DerivedSpec& spec, const iceberg::Table& table) {
  if (table.properties().contains(kDerivedProperty)) return;
  throw Error(ErrorKind::kInput, "it was not made as a derived table",
              std::format("Change that back. To start afresh, stop Headwater and {}.",
                          spec.catalog->HowToRemove()));
}

void CheckPartitioning(const DerivedSpec& spec, const iceberg::Table& table,
                       const Program& program) {
  if (std::ranges::equal(table.spec(), Define(program.columns, {}, spec.partition_by).spec, {},
                         &iceberg::PartitionField::name, &iceberg::PartitionField::name))
    return;
  throw Error(ErrorKind::kInput, "it was made with another partition_by",
              std::format("Change that back. To start afresh, stop Headwater and {}.",
                          spec.catalog->HowToRemove()));
}

std::optional<Slice> SliceOrWarning(const Computation& computation,
                                    const BackfillRequest& request) {
  try {
    return SliceToBackfill(computation, request);
  } catch (const Error& error) {
    spdlog::warn("{}: its backfill is given up: {}", computation.spec.name, error.what());
    return std::nullopt;
  }
}

}  // namespace

Slice SliceToBackfill(const Computation& computation, const BackfillRequest& request) {
  std::optional<Slice> slice = ComputableSlice(computation);
  if (!slice) {
    throw Error(ErrorKind::kInput,
                "an input's `retain` may have dropped rows, and no column tells which of its own "
                "came of them",
                "Select that input's event time, or its day.");
  }
  if (!request.from && !request.to) return *slice;
  const Program& program = computation.program;
  if (slice->column.empty() && !program.time_column)
    throw Error(ErrorKind::kConfig, "it has no time to go by",
                "Partition it by a time, or select the time that an input is partitioned by.");
  if (slice->column.empty()) slice->column = program.columns.fields[*program.time_column].name;
  if (request.from) slice->from = std::max(slice->from, ToMicros(*request.from));
  if (request.to) slice->to = ToMicros(*request.to);
  return *slice;
}

const iceberg::Table* DerivedTable::table() const {
  return output_ ? &output_->table() : stored_ ? &*stored_ : nullptr;
}

void DerivedTable::Open() {
  if (output_) return;
  if (!stored_) {
    iceberg::Definition definition = Define(program().columns, {}, spec_.partition_by);
    definition.format_version = spec_.writer.format_version;
    definition.properties[kDerivedProperty] = "true";
    stored_ = iceberg::Table::Create(spec_.catalog, definition);
  }
  output_.emplace(stored_->Clone(), spec_, context_.pool, context_.upkeep_pool);
  // Those that it had are emptied when `on_error` changes.
  if (!failing_ && (spec_.derivation.rejects || iceberg::Table::Load(spec_.rejects)))
    failing_.emplace(spec_, context_.pool, context_.upkeep_pool);
}

// It drops what is staged.
void DerivedTable::Reopen() {
  stored_ = output_.value().table().Clone();
  output_.reset();
  Open();
}

void DerivedTable::Bind(const Target& target) {
  std::vector<InputLayout> layouts = Computation::LayoutsOf(target.inputs);
  const auto goes_on = [](const Version& version, const std::unique_ptr<Input>& input) {
    const iceberg::Table& known = *input->version().table;
    return version.table->uuid() == known.uuid() &&
           LastRollback(*version.table) == LastRollback(known);
  };
  if (computation_ && layouts == layouts_ &&
      std::ranges::equal(target.inputs, computation_->inputs, goes_on))
    return;
  refresher_.reset();
  slicer_.reset();
  layouts_ = std::move(layouts);
  refresher_.emplace(computation_.emplace(spec_, target.inputs, context_.pool, context_.stop));
  if (table() != nullptr) CheckPartitioning(spec_, *table(), program());
}

bool DerivedTable::IsDue(const Target& target) const {
  if (!state_) return std::ranges::none_of(target.inputs, IsCopying);
  // Some readers take the columns from the snapshot, which has those from before its own commit.
  if (!state_->fingerprint.Agrees(program().fingerprint) ||
      table()->SchemaAt(*table()->current()).fields != table()->schema().fields)
    return true;
  const std::optional<Duration>& every = spec_.derivation.every;
  const auto period_of = [&](Timestamp time) { return time.time_since_epoch() / *every; };
  return (!every || context_.once || period_of(target.time) != period_of(state_->computed_at)) &&
         HasNews(target);
}

bool DerivedTable::HasNews(const Target& target) const {
  return state_->fingerprint != program().fingerprint ||
         std::ranges::any_of(target.origins, [this](const auto& origin) {
           const auto known = state_->origins.find(origin.first);
           return known == state_->origins.end() ||
                  known->second.snapshot != origin.second.snapshot;
         });
}

// Says whether their changes are known.
bool DerivedTable::AdvanceInputs(const Target& target) {
  const bool goes_on = state_ && state_->fingerprint.Agrees(program().fingerprint);
  bool is_known = goes_on;
  for (int at = 0; at < std::ssize(target.inputs); ++at) {
    const Version& to = target.inputs[at];
    const std::string name = spec_.inputs[at].name.ToString();
    const bool counts = program().keeping ? program().keeping->root == at && state_ &&
                                                state_->origins.contains(name)
                                          : goes_on;
    const iceberg::Snapshot* from =
        counts ? to.table->Find(state_->origins.at(name).snapshot) : to.snapshot;
    if (from == nullptr)
      spdlog::warn(
          "{}: the snapshot of {} that it last read is gone, so all of it is computed again",
          spec_.name, name);
    is_known &= from != nullptr;
    if (!spec_.inputs[at].is_external)
      KeepSnapshot(*to.table, BookmarkName(spec_.name), *to.snapshot, /*exactly=*/false);
    computation_->inputs[at]->Advance(from != nullptr ? *from : *to.snapshot, to,
                                      program().used[at]);
  }
  return is_known;
}

bool DerivedTable::Advance(const Target& target) {
  if (table() != nullptr && IsPaused(*table())) return false;
  Bind(target);
  const auto request = state_ ? BackfillRequest::Read(*table()) : std::nullopt;
  const bool backfills = request && request->IsOpen(*state_);
  if (backfills || IsDue(target)) {
    Open();
    if (backfills && !HasNews(target) && HasColumns(*table(), program())) {
      AdvanceInputs(target);
    } else {
      CatchUp(target);
    }
    if (backfills) Backfill(target, *request);
    upkeep_at_ = {};
  }
  if (state_ && !context_.once) refresher_.value().Prepare(output_.value());
  if (state_) MoveBookmarks(target);
  return backfills && request->IsOpen(*state_);
}

void DerivedTable::MoveBookmarks(const Target& target) const {
  const std::string name = BookmarkName(spec_.name);
  for (const auto& [input, version] : std::views::zip(spec_.inputs, target.inputs)) {
    const auto origin = state_->origins.find(input.name.ToString());
    if (input.is_external || origin == state_->origins.end()) continue;
    const iceberg::Snapshot* const read = version.table->Find(origin->second.snapshot);
    if (read == nullptr) continue;
    if (KeepSnapshot(*version.table, name, *read, context_.keeps_no_past)) {
      ReleaseBefore(version.table->Reload(), name, *read);
    } else {
      ReleaseBefore(*version.table, name, *read);
    }
  }
}

// Calls `compute` until it meets no more rows to set aside.
Rebuilt DerivedTable::Stage(const std::function<Rebuilt()>& compute) {
  computation_->failures.clear();
  computation_->tried.assign(failing_ ? spec_.inputs.size() : 0, {});
  while (true) {
    try {
      return compute();
    } catch (const RowsSetAside&) {
      if (output_->writer().in_progress()) Reopen();
    }
  }
}

void DerivedTable::CatchUp(const Target& target) {
  bool is_whole = !AdvanceInputs(target) || !HasColumns(*table(), program());
  const Rebuilt rebuilt = Stage([&] {
    is_whole = is_whole || !refresher_.value().Refresh(*output_);
    return is_whole ? BuildAnew() : Rebuilt();
  });
  Commit(target, rebuilt, is_whole);
}

Rebuilt DerivedTable::BuildAnew() {
  if (output_.value().writer().in_progress()) Reopen();
  const bool is_new = !state_ || !state_->fingerprint.Agrees(program().fingerprint);
  if (is_new && computation_->failures.empty()) {
    spdlog::info("{}: computing all of it{}", spec_.name,
                 state_ ? ", since its SQL or its inputs' columns have changed" : "");
    DropIndexes(spec_.cache_folder());
  }
  FaultPoint("derive.rebuild", spec_.name);
  const Piece piece = Slicer(*computation_).Computable(*output_);
  int64_t rows = 0;
  for (const RowSet& own : piece.inputs) rows += own.size();
  // A chain that waits keeps its thread from the others, so one that follows changes must not.
  std::unique_lock turn(context_.building, std::defer_lock);
  if (is_new && rows > spec_.max_hashed_rows()) turn.lock();
  return Rebuild(*computation_, piece, /*is_current=*/false, *output_);
}

void DerivedTable::Backfill(const Target& target, const BackfillRequest& request) {
  if (!request.IsOpen(*state_)) return;
  std::optional<int64_t> rest;
  Rebuilt rebuilt;
  // The SQL may have changed since the request was checked.
  if (std::optional<Slice> slice = SliceOrWarning(*computation_, request)) {
    if (state_->backfill == request.id) slice->from = std::max(slice->from, *state_->backfill_rest);
    if (!slicer_) slicer_.emplace(*computation_);
    FaultPoint("derive.backfill", spec_.name);
    Piece piece = slicer_->First(*slice, *output_);
    if (piece.slice.to != slice->to) rest = piece.slice.to;
    const auto compute = [&] {
      // Reopening the output numbers its files anew.
      if (!computation_->failures.empty())
        piece.stored = slicer_->Whole(piece.slice, *output_).stored;
      return Rebuild(*computation_, piece, /*is_current=*/true, *output_);
    };
    try {
      rebuilt = Stage(compute);
    } catch (const Error& error) {
      // It is also given some rows of other pieces, and may fail for lack of theirs.
      if (error.kind() != ErrorKind::kInput || piece.slice.column.empty()) throw;
      Reopen();
      piece = slicer_->Whole(*slice, *output_);
      rest.reset();
      rebuilt = Stage(compute);
    }
  }
  state_->backfill = request.id;
  state_->backfill_rest = rest;
  if (!rest) slicer_.reset();
  Commit(target, rebuilt, /*is_whole=*/false);
}

void DerivedTable::Commit(const Target& target, const Rebuilt& rebuilt, bool is_whole) {
  if (failing_) failing_->Commit(*computation_, is_whole);
  DerivedState& state = state_ ? *state_ : state_.emplace();
  if (!state.fingerprint.Agrees(program().fingerprint)) state.backfill_rest.reset();
  state.fingerprint = program().fingerprint;
  state.origins = target.origins;
  state.computed_at = target.time;
  TableWriter::State stored{
      .summary = {{kStateKey, std::ranges::any_of(target.inputs, IsCopying) ? "copying" : "live"}}};
  stored.Set(DerivedState::kKey, state_->Serialize());
  std::vector<std::optional<Timestamp>> watermarks;
  for (const auto& [input, version] : std::views::zip(spec_.inputs, target.inputs)) {
    if (input.read_watermark) watermarks.push_back(version.watermark);
  }
  if (const auto lowest = std::ranges::min_element(watermarks);
      lowest != watermarks.end() && *lowest)
    stored.summary[kWatermarkKey] = FormatTimestamp(**lowest);

  FaultPoint("derive.commit", spec_.name);
  output_.value().writer().Commit(stored, [&](const iceberg::Table&) { return rebuilt.edit; });
  FaultPoint("derive.committed", spec_.name);
  if (!rebuilt.must_reopen) return;
  Reopen();
  if (rebuilt.edit.schema) output_->writer().Commit();
}

void DerivedTable::Refresh() {
  if (!output_) {
    stored_ = iceberg::Table::Load(spec_.catalog);
    if (!stored_) return;
    CheckIsOurs(spec_, *stored_);
    state_ = DerivedState::Read(*stored_, LatestOwnSnapshot(*stored_));
    return Open();
  }
  if (output_->table().IsNewest()) return;
  const iceberg::Properties before = OwnState(LatestOwnSnapshot(output_->table()));
  output_->writer().Refresh();
  if (OwnState(LatestOwnSnapshot(output_->table())) != before)
    throw Error(ErrorKind::kConflict, "conflict: another process has computed it",
                "Run one process for each table.");
}

void DerivedTable::KeepUp() {
  if (!output_ || IsPaused(output_->table())) return;
  if (context_.once) {
    output_->upkeep().Settle(context_.stop);
    if (failing_) failing_->table().Settle(context_.stop);
  } else if (Now() >= upkeep_at_) {
    upkeep_at_ = output_->upkeep().Step();
    if (failing_) upkeep_at_ = std::min(upkeep_at_, failing_->table().Step());
  }
}

}  // namespace headwater
