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
#include "table/expiry.h"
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

}  // namespace

TimeRange RangeToBackfill(const Program& program, const Inputs& inputs, const iceberg::Table& table,
                          const BackfillRequest& request) {
  std::optional<TimeRange> range = ComputableRange(program, inputs);
  if (!range) {
    throw Error(ErrorKind::kInput,
                "an input's `retain` may have dropped rows, and no column tells which of its own "
                "came of them",
                "Select that input's event time, or its day.");
  }
  if (!request.from && !request.to) return *range;
  std::optional<int> column = PartitionTimeColumn(table.spec(), table.schema());
  for (const std::optional<int>& shown : program.time_columns) column = column ? column : shown;
  if (range->column.empty() && !column)
    throw Error(ErrorKind::kConfig, "it has no time to go by",
                "Partition it by a time, or select the time that an input is partitioned by.");
  return {range->column.empty() ? program.columns.fields[column.value()].name : range->column,
          std::max(range->from, request.from), request.to};
}

DerivedTable::DerivedTable(const DerivedSpec& spec, const DeriveContext& context)
    : spec_(spec), context_(context) {
  std::error_code ignored;
  std::filesystem::create_directories(spec.cache_folder(), ignored);
}

const iceberg::Table* DerivedTable::table() const {
  return output_ ? &output_->table() : stored_ ? &*stored_ : nullptr;
}

void DerivedTable::Open() {
  if (output_) return;
  if (!stored_) {
    iceberg::Definition definition = Define(program_.value().columns, {}, spec_.partition_by);
    definition.format_version = spec_.writer.format_version;
    definition.properties[kDerivedProperty] = "true";
    stored_ = iceberg::Table::Create(spec_.catalog, definition);
  }
  output_.emplace(stored_->Clone(), spec_, context_.pool, context_.upkeep_pool);
}

void DerivedTable::Bind(const Target& target) {
  std::vector<InputLayout> layouts;
  bool is_same = program_.has_value();
  for (size_t at = 0; at < target.inputs.size(); ++at) {
    const iceberg::Table& table = *target.inputs[at].table;
    layouts.push_back(InputLayout::Of(table));
    is_same = is_same && table.uuid() == inputs_[at]->version().table->uuid() &&
              LastRollback(table) == LastRollback(*inputs_[at]->version().table);
  }
  if (is_same && layouts == layouts_) return;
  refresher_.reset();
  inputs_.clear();
  layouts_ = std::move(layouts);
  program_ = Program::Compile(spec_, layouts_);
  if (table() != nullptr) CheckPartitioning(spec_, *table(), *program_);
  for (const auto& [version, seen] : std::views::zip(target.inputs, program_->select.tables))
    inputs_.push_back(
        std::make_unique<Input>(version, seen.columns, spec_, context_.pool, context_.stop));
  refresher_.emplace(spec_, *program_, inputs_);
}

bool DerivedTable::IsDue(const Target& target) const {
  if (!state_) return std::ranges::none_of(target.inputs, IsCopying);
  // Some readers take the columns from the snapshot, which has those from before its own commit.
  if (!state_->fingerprint.Agrees(program_.value().fingerprint) ||
      table()->SchemaAt(*table()->current()).fields != table()->schema().fields)
    return true;
  const std::optional<Duration>& every = spec_.derivation.every;
  if (every && !context_.once && Now() < state_->computed_at + *every) return false;
  return state_->fingerprint != program_->fingerprint ||
         std::ranges::any_of(target.origins, [this](const auto& origin) {
           const auto known = state_->origins.find(origin.first);
           return known == state_->origins.end() ||
                  known->second.snapshot != origin.second.snapshot;
         });
}

// Says whether their changes are known.
bool DerivedTable::AdvanceInputs(const Target& target) {
  const bool goes_on = state_ && state_->fingerprint.Agrees(program_.value().fingerprint);
  bool is_known = goes_on;
  for (size_t at = 0; at < inputs_.size(); ++at) {
    const Version& to = target.inputs[at];
    const std::string name = spec_.inputs[at].name.ToString();
    const iceberg::Snapshot* from =
        goes_on ? to.table->Find(state_->origins.at(name).snapshot) : nullptr;
    if (goes_on && from == nullptr)
      spdlog::warn(
          "{}: the snapshot of {} that it last read is gone, so all of it is computed again",
          spec_.name, name);
    is_known &= from != nullptr;
    KeepSnapshot(*to.table, BookmarkName(spec_.name), *to.snapshot, /*exactly=*/false);
    inputs_[at]->Advance(from != nullptr ? *from : *to.snapshot, to, program_.value().used[at]);
  }
  return is_known;
}

void DerivedTable::Advance(const Target& target) {
  if (table() != nullptr && IsPaused(*table())) return;
  Bind(target);
  std::optional<BackfillRequest> request = state_ ? BackfillRequest::Read(*table()) : std::nullopt;
  if (request && request->id == state_->backfilled) request.reset();
  if (request || IsDue(target)) {
    Open();
    if (AdvanceInputs(target) && refresher_.value().Refresh(*output_)) {
      Commit(target, {});
    } else {
      BuildAnew(target);
    }
    if (request) Backfill(target, *request);
    refresher_.value().Prepare(output_.value());
    upkeep_at_ = {};
  }
  for (size_t at = 0; state_ && at < inputs_.size(); ++at) {
    const iceberg::Table& input = *target.inputs[at].table;
    const auto origin = state_->origins.find(spec_.inputs[at].name.ToString());
    const iceberg::Snapshot* read =
        origin != state_->origins.end() ? input.Find(origin->second.snapshot) : nullptr;
    if (read == nullptr) continue;
    const std::string name = BookmarkName(spec_.name);
    if (KeepSnapshot(input, name, *read, context_.keeps_no_past)) {
      ReleaseBefore(input.Reload(), name, *read);
    } else {
      ReleaseBefore(input, name, *read);
    }
  }
}

void DerivedTable::BuildAnew(const Target& target) {
  const Program& program = program_.value();
  if (output_.value().writer().in_progress()) {
    stored_ = output_->table().Clone();
    output_.reset();
    Open();
  }
  if (!state_ || !state_->fingerprint.Agrees(program.fingerprint))
    spdlog::info("{}: computing all of it{}", spec_.name,
                 state_ ? ", since its SQL or its inputs' columns have changed" : "");
  FaultPoint("derive.rebuild", spec_.name);
  Commit(target, Rebuild(spec_, program, inputs_,
                         ComputableRange(program, inputs_).value_or(TimeRange()), *output_));
}

void DerivedTable::Backfill(const Target& target, const BackfillRequest& request) {
  const Program& program = program_.value();
  const TimeRange range = RangeToBackfill(program, inputs_, *table(), request);
  FaultPoint("derive.backfill", spec_.name);
  const Rebuilt rebuilt = Rebuild(spec_, program, inputs_, range, output_.value());
  state_.value().backfilled = request.id;
  Commit(target, rebuilt);
}

void DerivedTable::Commit(const Target& target, const Rebuilt& rebuilt) {
  state_ = {program_.value().fingerprint, target.origins, Now(), state_ ? state_->backfilled : ""};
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
  stored_ = output_->table().Clone();
  output_.reset();
  Open();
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
  } else if (Now() >= upkeep_at_) {
    upkeep_at_ = output_->upkeep().Step();
  }
}

}  // namespace headwater
