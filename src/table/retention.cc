#include "table/retention.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "table/bookmark.h"

namespace headwater {
namespace {

// Every commit writes out all the snapshots, so `full_history` holds about one for each second.
int64_t MostKeptInFull(const Retention& retention) {
  return std::clamp<int64_t>(retention.full_history / std::chrono::seconds(1), 300, 3600);
}

// The last snapshot of each period is kept. Periods are powers of two, so that a longer one is made
// of whole shorter ones and its last snapshot has not been dropped.
bool ShareAPeriod(Timestamp earlier, Timestamp later, Duration age) {
  const Duration period(std::bit_floor<uint64_t>(std::max<int64_t>(age.count() / 8, 1)));
  return earlier.time_since_epoch() / period == later.time_since_epoch() / period;
}

}  // namespace

std::set<iceberg::SnapshotId> Thin(std::span<const iceberg::Snapshot* const> snapshots,
                                   const Retention& retention, Timestamp now) {
  std::set<iceberg::SnapshotId> expired;
  const iceberg::Snapshot* next = nullptr;
  int64_t kept = 0;
  for (const iceberg::Snapshot* snapshot : snapshots | std::views::reverse) {
    // A snapshot is the table's state until the next, so it is as old as that one.
    const Duration age = next == nullptr ? Duration::min() : now - next->time;
    const bool in_full = age <= retention.full_history && kept < MostKeptInFull(retention);
    if (age > retention.history || (!in_full && ShareAPeriod(snapshot->time, next->time, age))) {
      expired.insert(snapshot->id);
    } else {
      next = snapshot;
      ++kept;
    }
  }
  return expired;
}

std::set<iceberg::SnapshotId> Thin(const iceberg::Table& table, const Retention& retention) {
  std::set<iceberg::SnapshotId> expired = Thin(table.snapshots(), retention, Now());
  if (table.current() != nullptr) expired.erase(table.current()->id);
  for (const iceberg::SnapshotId named : table.refs() | std::views::values) expired.erase(named);
  for (const iceberg::SnapshotId kept : Bookmarked(table)) expired.erase(kept);
  return expired;
}

}  // namespace headwater
