#include "ingest/ingest_status.h"

#include <algorithm>

#include "iceberg/summary.h"
#include "ingest/ingest_state.h"
#include "table/own_state.h"

namespace headwater {

TableStatus ReadIngestStatus(const SourceRecord& record, const std::string& table,
                             const std::shared_ptr<iceberg::Catalog>& catalog) {
  try {
    const std::optional<iceberg::Table> stored = iceberg::Table::Load(catalog);
    const TableRecord& entry =
        record.tables.contains(table) ? record.tables.at(table) : TableRecord();
    const IngestState state = IngestState::Read(stored ? &*stored : nullptr, &entry);
    TableStatus status{.state = state.awaits_export ? "copying"
                                : state.has_begun   ? "live"
                                                    : "new",
                       .has_commits = state.has_begun};
    if (stored && stored->current() != nullptr)
      status.rows = iceberg::CountRows(*stored->current());
    if (stored && IsPaused(*stored)) status.state = "paused";
    status.error_is_its_own =
        entry.error && record.Find(table, stored ? stored->uuid() : "") != nullptr;
    if (const std::optional<Error>& error = status.error_is_its_own ? entry.error : record.error) {
      status.error = error->what();
      status.remedy = error->remedy();
    }
    if (status.error_is_its_own || record.stopped) status.state = "stopped";
    status.running = entry.followed && record.is_fresh() && status.state != "stopped";
    if (state.watermark != Timestamp()) status.watermark = state.watermark;
    // An idle table is reported on only every few seconds, and does not fall behind in between.
    if (state.caught_up_at != Timestamp())
      status.lag =
          std::max((status.running ? record.reported_at : Now()) - state.caught_up_at, Duration());
    for (const char* count : {"rejected", "late", "duplicate", "expired"})
      status.counts[count] = state.counts.contains(count) ? state.counts.at(count) : 0;
    for (const auto& [name, cursor] : state.cursors) status.offsets[name] = cursor.next;
    return status;
  } catch (const Error& error) {
    return Unreadable(error);
  }
}

}  // namespace headwater
