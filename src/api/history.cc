#include "api/history.h"

#include <format>
#include <utility>

#include "api/with_table.h"
#include "iceberg/summary.h"
#include "table/history.h"

namespace headwater::api {

SnapshotReport SnapshotReport::Of(const iceberg::Table& table, const iceberg::Snapshot& snapshot) {
  const auto entry = [&](const char* key) {
    return snapshot.summary.contains(key) ? snapshot.summary.at(key) : "";
  };
  SnapshotReport report{std::to_underlying(snapshot.id), snapshot.time, entry("operation"),
                        entry("headwater.state"), iceberg::CountRows(snapshot)};
  for (const Hold& hold : Holds(table)) {
    if (hold.snapshot != snapshot.id) continue;
    (hold.is_consumer ? report.consumers : report.pins).push_back(hold.name);
  }
  return report;
}

std::string SnapshotReport::ToString() const {
  return std::format("snapshot {} of {}", id, FormatTimestamp(time));
}

std::vector<SnapshotReport> History(const Config& config, const std::string& table) {
  return WithTable(config, table, [](const iceberg::Table& stored, const TableConfig&) {
    std::vector<SnapshotReport> reports;
    for (const iceberg::Snapshot* snapshot : stored.snapshots()) {
      reports.push_back(SnapshotReport::Of(stored, *snapshot));
    }
    return reports;
  });
}

SnapshotReport Pin(const Config& config, const std::string& table, const std::string& name,
                   const std::optional<std::string>& when) {
  return WithTable(config, table, [&](iceberg::Table& stored, const TableConfig&) {
    const iceberg::SnapshotId pinned = headwater::Pin(stored, name, when);
    return SnapshotReport::Of(stored, *stored.Find(pinned));
  });
}

void Unpin(const Config& config, const std::string& table, const std::string& name) {
  WithTable(config, table,
            [&](iceberg::Table& stored, const TableConfig&) { headwater::Unpin(stored, name); });
}

bool SetPaused(const Config& config, const std::string& table, bool paused) {
  return WithTable(config, table, [&](iceberg::Table& stored, const TableConfig&) {
    return headwater::SetPaused(stored, paused);
  });
}

SnapshotReport Rollback(const Config& config, const std::string& table, const std::string& when) {
  return WithTable(config, table, [&](iceberg::Table& stored, const TableConfig&) {
    SnapshotReport target = SnapshotReport::Of(stored, Resolve(stored, when));
    headwater::Rollback(stored, std::to_string(target.id));
    return target;
  });
}

}  // namespace headwater::api
