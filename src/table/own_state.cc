#include "table/own_state.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "iceberg/catalog.h"

namespace headwater {
namespace {

constexpr const char* kVersionKey = "headwater.version";
constexpr const char* kVersion = "1";
constexpr std::string_view kFilePrefix = "hw";

int64_t LeadingNumber(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

}  // namespace

int64_t NumberProperty(const iceberg::Table& table, const char* name) {
  const auto found = table.properties().find(name);
  return found == table.properties().end() ? 0 : LeadingNumber(found->second);
}

int64_t LastRollback(const iceberg::Table& table) {
  const int64_t recorded = NumberProperty(table, kRollbackProperty);
  const std::vector<const iceberg::Snapshot*> snapshots = table.snapshots();
  std::set<iceberg::SnapshotId> kept;
  for (const iceberg::Snapshot* snapshot : snapshots) kept.insert(snapshot->id);
  std::optional<iceberg::SnapshotId> parent;
  if (table.current() != nullptr) parent = table.current()->id;
  for (const iceberg::Snapshot* snapshot : snapshots | std::views::reverse) {
    if (parent && parent != snapshot->id && kept.contains(*parent))
      return std::max(recorded, snapshot->sequence_number + 1);
    parent = snapshot->parent;
  }
  return recorded;
}

bool IsPaused(const iceberg::Table& table) { return table.properties().contains(kPausedProperty); }

const iceberg::Snapshot* LatestOwnSnapshot(const iceberg::Table& table) {
  const iceberg::Snapshot* snapshot = table.current();
  while (snapshot != nullptr && !snapshot->summary.contains(kVersionKey)) {
    if (!snapshot->parent) return table.FindTag(kOwnTag);
    snapshot = table.Find(*snapshot->parent);
    if (snapshot == nullptr) return table.FindTag(kOwnTag);
  }
  if (snapshot != nullptr && snapshot->summary.at(kVersionKey) != kVersion) {
    throw Error(ErrorKind::kInput, "a later release wrote its last snapshot", "Upgrade Headwater.");
  }
  return snapshot;
}

iceberg::Properties OwnState(const iceberg::Snapshot* snapshot) {
  if (snapshot == nullptr) return {};
  iceberg::Properties state = snapshot->summary;
  std::erase_if(state, [](const auto& entry) { return !entry.first.starts_with("headwater."); });
  return state;
}

std::string ReadState(const iceberg::Table& table, const iceberg::Snapshot& snapshot,
                      const std::string& key) {
  const iceberg::Properties& summary = snapshot.summary;
  if (summary.contains(key)) return summary.at(key);
  const auto file = summary.find(key + std::string(kInFileEnding));
  if (file == summary.end()) throw Error(ErrorKind::kInput, "its last snapshot lacks " + key);
  std::optional<std::string> value = table.catalog()->side_folder().store->Get(file->second);
  if (!value) throw MissingObject(file->second);
  return *std::move(value);
}

void Sign(iceberg::SnapshotUpdate& update, iceberg::Properties state) {
  update.summary = std::move(state);
  update.summary[kVersionKey] = kVersion;
  update.tag = kOwnTag;
}

std::string NewFileName(std::string_view ending) {
  return std::format("{}{}-{}{}", kFilePrefix, ToMillis(Now()), RandomUuid(), ending);
}

std::string NewFileLocation(const iceberg::Table& table, std::string_view ending) {
  return std::format("{}/data/{}", table.location(), NewFileName(ending));
}

int64_t MadeAt(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with(kFilePrefix) ? LeadingNumber(name.substr(kFilePrefix.size())) : 0;
}

}  // namespace headwater
