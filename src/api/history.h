#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "iceberg/table.h"
#include "pipeline/config.h"

// A `when` is a time, a duration ago, a snapshot's id or a pin.
namespace headwater::api {

struct SnapshotReport {
  int64_t id = 0;
  Timestamp time;
  std::string operation;  // Iceberg's word. A compaction is "replace".
  std::string state;      // "live" or "copying", or empty for another engine's.
  int64_t rows = 0;
  std::vector<std::string> pins;
  std::vector<std::string> consumers;

  static SnapshotReport Of(const iceberg::Table& table, const iceberg::Snapshot& snapshot);

  // Such as "snapshot 42 of 2026-01-31T08:00:00.000000Z".
  std::string ToString() const;
};

// Oldest first.
std::vector<SnapshotReport> History(const Config& config, const std::string& table);

SnapshotReport Pin(const Config& config, const std::string& table, const std::string& name,
                   const std::optional<std::string>& when);
void Unpin(const Config& config, const std::string& table, const std::string& name);

// Says whether that changed anything. Once it has paused a table, no change is committed to it.
bool SetPaused(const Config& config, const std::string& table, bool paused);

// Returns the snapshot that it went back to.
SnapshotReport Rollback(const Config& config, const std::string& table, const std::string& when);

}  // namespace headwater::api
