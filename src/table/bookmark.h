#pragma once

#include <set>
#include <string>

#include "iceberg/table.h"

// A derived table must find the snapshot of each input that it last read, and a tag for each would
// double the inputs' commits. A bookmark is a consumer's tag that also keeps the next few
// snapshots.
namespace headwater {

// The consumer that a derived table is to its inputs.
std::string BookmarkName(const std::string& derived_table);

// The snapshots that bookmarks keep.
std::set<iceberg::SnapshotId> Bookmarked(const iceberg::Table& table);

// Keeps the snapshot, beside those that the name has kept. With `exactly`, or if its bookmark is
// some minutes behind, it gets one of its own. Says whether it did. Throws a conflict if the
// snapshot has expired.
bool KeepSnapshot(const iceberg::Table& table, const std::string& name,
                  const iceberg::Snapshot& snapshot, bool exactly);

// Lets go of what the name keeps only for earlier snapshots than this.
void ReleaseBefore(const iceberg::Table& table, const std::string& name,
                   const iceberg::Snapshot& snapshot);

}  // namespace headwater
