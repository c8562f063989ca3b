#include "pipeline/table_status.h"

#include <algorithm>
#include <format>
#include <optional>
#include <vector>

#include "derive/derived_state.h"
#include "derive/deriving.h"
#include "iceberg/summary.h"
#include "ingest/ingest_status.h"
#include "table/own_state.h"

namespace headwater {
namespace {

// When the table's rows first changed after that snapshot. Nothing if they have not.
std::optional<Timestamp> FirstChangeAfter(const iceberg::Table& table, iceberg::SnapshotId read) {
  std::optional<Timestamp> first;
  for (const iceberg::Snapshot* later = table.current(); later != nullptr && later->id != read;) {
    const iceberg::Snapshot* const parent = later->parent ? table.Find(*later->parent) : nullptr;
    if (parent == nullptr || later->summary.at("operation") != "replace") first = later->time;
    later = parent;
  }
  return first;
}

}  // namespace

const SourceRecord& StatusReader::RecordOf(const std::string& source) {
  const std::scoped_lock lock(mutex_);
  const auto known = records_.find(source);
  if (known != records_.end()) return known->second;
  return records_[source] = SourceRecordFile(warehouse_.store(), config_.warehouse, source).Load();
}

TableStatus StatusReader::Of(const TableConfig& table) {
  try {
    if (table.derivation) return OfDerived(table);
    const std::string name = table.name.ToString();
    const auto catalog = warehouse_.CatalogOf(table);
    if (table.messages) return ReadIngestStatus(RecordOf(table.source), name, catalog);
    return ReadTableStatus(table.source.empty() ? nullptr : &RecordOf(table.source), name, catalog);
  } catch (const Error& error) {
    return Unreadable(error);
  }
}

// While it has all the rows of an input, that one's watermark moves on for it too.
TableStatus StatusReader::OfDerived(const TableConfig& table) {
  const std::optional<iceberg::Table> stored = iceberg::Table::Load(warehouse_.CatalogOf(table));
  const std::optional<DerivedState> state =
      stored ? DerivedState::Read(*stored, stored->current()) : std::nullopt;
  TableStatus status{.state = "new", .has_commits = state.has_value()};
  if (state) {
    status.state = LatestOwnSnapshot(*stored)->summary.at(kStateKey);
    status.rows = iceberg::CountRows(*stored->current());
    status.lag = Duration::zero();
  }
  std::vector<std::optional<Timestamp>> watermarks;
  for (const TableName& name : lineage_.InputsOf(table.name)) {
    const TableConfig& input = lineage_.Find(name);
    const TableStatus theirs = Of(input);
    if (status.error.empty() &&
        (theirs.state == "stopped" || theirs.state == "paused" || theirs.state == "new")) {
      status.error = std::format("it waits for {}, which is {}", name.ToString(), theirs.state);
      status.remedy = "See to that table.";
    }
    const auto loaded = iceberg::Table::Load(warehouse_.CatalogOf(input));
    if (!state || !loaded || !state->origins.contains(name.ToString())) {
      watermarks.emplace_back();
      continue;
    }
    const DerivedState::Origin& origin = state->origins.at(name.ToString());
    const std::optional<Timestamp> behind_since = FirstChangeAfter(*loaded, origin.snapshot);
    status.lag = std::max(
        {status.lag, theirs.lag, {behind_since ? Now() - *behind_since : Duration::zero()}});
    if (lineage_.HasWatermark(input))
      watermarks.push_back(
          std::max(origin.watermark, behind_since ? std::nullopt : theirs.watermark));
  }
  if (!watermarks.empty()) status.watermark = std::ranges::min(watermarks);

  const std::map<std::string, TableRecord>& entries = RecordOf(kDerivedRecord).tables;
  const auto entry = entries.find(table.name.ToString());
  if (stored && IsPaused(*stored)) status.state = "paused";
  if (entry == entries.end()) return status;
  if (const std::optional<Error>& error = entry->second.error) {
    status.state = "stopped";
    status.error = error->what();
    status.remedy = error->remedy();
    status.error_is_its_own = true;
  }
  status.running = IsKept(entry->second) && status.state != "stopped";
  return status;
}

}  // namespace headwater
