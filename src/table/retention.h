#pragma once

#include <set>
#include <span>

#include "base/units.h"
#include "iceberg/table.h"

namespace headwater {

// How long a table keeps its past.
struct Retention {
  Duration history = std::chrono::days(7);          // How far back time travel reaches.
  Duration full_history = std::chrono::minutes(5);  // How long every snapshot is kept.
  Duration grace =
      std::chrono::hours(1);  // How long a file outlives the last snapshot that needs it.
  Duration purge_after = std::chrono::days(1);  // How long a deleted row may stay in a live file.
  Duration remember_deletes = std::chrono::days(30);  // See Tombstones.
};

// Of snapshots from oldest to newest, those that are no longer needed. Past `full_history` the gaps
// between those that are kept grow with their age, to an eighth of it.
std::set<iceberg::SnapshotId> Thin(std::span<const iceberg::Snapshot* const> snapshots,
                                   const Retention& retention, Timestamp now);

// Likewise, leaving out those that the table names.
std::set<iceberg::SnapshotId> Thin(const iceberg::Table& table, const Retention& retention);

}  // namespace headwater
