#include "sync/status.h"

#include <algorithm>

#include "iceberg/summary.h"
#include "iceberg/table.h"
#include "sync/source_record.h"
#include "table/own_state.h"

namespace headwater {
namespace {

void Describe(const CommittedState& state, const TableRecord* entry, TableStatus& status) {
  status.state = state.live ? "live" : "copying";
  status.position = state.shard.position;
  status.nulled = state.shard.nulled;
  if (!state.live) {
    status.copied = state.shard.copy.fraction();
  } else if (state.shard.watermark != Timestamp()) {
    status.watermark = state.shard.watermark;
    // An idle table is reported on only every few seconds, and does not fall behind in between.
    const Timestamp now = status.running ? entry->reported_at : Now();
    status.lag = std::max(now - state.shard.watermark, Duration::zero());
  }
}

}  // namespace

TableStatus ReadTableStatus(const std::shared_ptr<ObjectStore>& store, const std::string& warehouse,
                            const std::string& source, const std::string& table,
                            const std::shared_ptr<iceberg::Catalog>& catalog) {
  TableStatus status{.state = "new"};
  std::optional<Error> error;
  try {
    const SourceRecord record =
        source.empty() ? SourceRecord() : SourceRecordFile(store, warehouse, source).Load();
    const auto stored = iceberg::Table::Load(catalog);
    const auto named = record.tables.find(table);
    const bool about_this_table =
        named != record.tables.end() && named->second.table_uuid == (stored ? stored->uuid() : "");
    const TableRecord* entry = about_this_table ? &named->second : nullptr;

    status.running = entry != nullptr && SourceRecord::IsFresh(entry->reported_at);
    if (status.running) status.state = "copying";
    if (source.empty() && stored) {
      status.state = "live";
      status.rows = stored->current() != nullptr ? iceberg::CountRows(*stored->current()) : 0;
    } else if (const auto state = stored ? record.StateOf(table, *stored) : std::nullopt) {
      status.rows = iceberg::CountRows(*stored->current());
      Describe(*state, entry, status);
    }
    status.error_is_its_own = entry != nullptr && entry->error;
    if (stored && IsPaused(*stored)) status.state = "paused";
    error = status.error_is_its_own ? entry->error : record.error;
    if (status.error_is_its_own || record.stopped) status.state = "stopped";
  } catch (const Error& unreadable) {
    status.state = "stopped";
    status.error_is_its_own = true;
    error = unreadable;
  }
  if (error) {
    status.error = error->what();
    status.remedy = error->remedy();
  }
  return status;
}

}  // namespace headwater
