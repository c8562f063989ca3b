#include "table/bookmark.h"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>

#include "base/error.h"
#include "table/history.h"

namespace headwater {
namespace {

constexpr std::string_view kNamePrefix = "derived:";
constexpr int64_t kSnapshotsAhead = 64;
constexpr Duration kMaxAge = std::chrono::minutes(5);

std::string TagPrefix(const std::string& name) {
  return std::format("{}{}.", kConsumerPrefix, name);
}

// Those of the name that are not after the snapshot, by their sequence numbers.
std::map<int64_t, std::string> TagsUpTo(const iceberg::Table& table, const std::string& name,
                                        const iceberg::Snapshot& snapshot) {
  std::map<int64_t, std::string> tags;
  for (const auto& [tag, id] : table.refs()) {
    if (tag.starts_with(TagPrefix(name)) &&
        table.Find(id)->sequence_number <= snapshot.sequence_number)
      tags[table.Find(id)->sequence_number] = tag;
  }
  return tags;
}

}  // namespace

std::string BookmarkName(const std::string& derived_table) {
  return std::string(kNamePrefix) + derived_table;
}

std::set<iceberg::SnapshotId> Bookmarked(const iceberg::Table& table) {
  std::set<iceberg::SnapshotId> kept;
  for (const auto& [tag, id] : table.refs()) {
    if (!ConsumerOf(tag).starts_with(kNamePrefix)) continue;
    const int64_t first = table.Find(id)->sequence_number;
    for (const iceberg::Snapshot* snapshot : table.snapshots()) {
      if (snapshot->sequence_number >= first &&
          snapshot->sequence_number <= first + kSnapshotsAhead)
        kept.insert(snapshot->id);
    }
  }
  return kept;
}

bool KeepSnapshot(const iceberg::Table& table, const std::string& name,
                  const iceberg::Snapshot& snapshot, bool exactly) {
  if (const auto tags = TagsUpTo(table, name, snapshot); !tags.empty()) {
    const auto& [number, tag] = *tags.rbegin();
    if (number == snapshot.sequence_number ||
        (!exactly && snapshot.sequence_number <= number + kSnapshotsAhead &&
         Now() < table.FindTag(tag)->time + kMaxAge))
      return false;
  }
  const std::string tag = TagPrefix(name) + std::to_string(snapshot.sequence_number);
  iceberg::Table newest = table.Clone();
  Retrying(newest, [&] {
    if (newest.Find(snapshot.id) != nullptr && !newest.refs().contains(tag))
      newest.Edit({.tags = {{tag, snapshot.id}}});
  });
  if (newest.Find(snapshot.id) != nullptr) return true;
  throw Error(ErrorKind::kConflict, "conflict: a snapshot expired before it could be read",
              "Give the input more `history`.");
}

void ReleaseBefore(const iceberg::Table& table, const std::string& name,
                   const iceberg::Snapshot& snapshot) {
  if (TagsUpTo(table, name, snapshot).size() < 2) return;
  iceberg::Table newest = table.Clone();
  Retrying(newest, [&] {
    iceberg::MetadataEdit edit;
    const auto tags = TagsUpTo(newest, name, snapshot);
    for (const std::string& tag :
         tags | std::views::values | std::views::reverse | std::views::drop(1))
      edit.tags[tag] = std::nullopt;
    if (!edit.tags.empty()) newest.Edit(edit);
  });
}

}  // namespace headwater
