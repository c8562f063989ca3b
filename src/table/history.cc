#include "table/history.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <format>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "table/column_change.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using iceberg::MetadataEdit;
using iceberg::Snapshot;
using iceberg::SnapshotId;
using iceberg::Table;

constexpr int kMaxAttempts = 50;

void CheckName(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (name.empty() || std::isalpha(static_cast<unsigned char>(name.front())) == 0 ||
      !std::ranges::all_of(name, allowed) || name == "main" || name == kOwnTag) {
    throw Error(ErrorKind::kConfig, std::format("\"{}\" cannot name a pin or a consumer", name),
                "Begin with a letter, and go on with letters, digits, _ and -. The names main and "
                "headwater are taken.");
  }
}

const Snapshot& Current(const Table& table) {
  if (table.current() != nullptr) return *table.current();
  throw Error(ErrorKind::kInput, "it has no snapshot yet", "Copy it with: headwater run --once");
}

}  // namespace

void Retrying(Table& table, const std::function<void()>& commit) {
  for (int attempt = 1;; ++attempt) {
    try {
      commit();
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConflict || attempt == kMaxAttempts) throw;
      table = table.Reload();
    }
  }
}

std::string_view ConsumerOf(std::string_view tag) {
  if (!tag.starts_with(kConsumerPrefix)) return {};
  tag.remove_prefix(kConsumerPrefix.size());
  return tag.substr(0, tag.rfind('.'));
}

std::optional<Timestamp> ParseTime(const std::string& text) {
  if (const std::optional<Timestamp> time = ParseTimestamp(text)) return time;
  try {
    return Now() - ParseDuration(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

namespace {

const Snapshot& AtTime(const Table& table, Timestamp time) {
  const int64_t newest = Current(table).sequence_number;
  const std::vector<const Snapshot*> snapshots = table.snapshots();
  for (const Snapshot* snapshot : snapshots | std::views::reverse) {
    if (snapshot->time <= time && snapshot->sequence_number <= newest) return *snapshot;
  }
  throw Error(ErrorKind::kInput,
              std::format("no snapshot is kept from {} or before", FormatTimestamp(time)),
              std::format("The oldest is from {}. Raise `history`, or pin what must stay.",
                          FormatTimestamp(snapshots.front()->time)));
}

void CheckColumnsRemain(const Table& table, const Snapshot& target) {
  const std::vector<Field>& now = table.schema().fields;
  for (const Field& field : table.SchemaAt(target).fields) {
    const auto kept = std::ranges::find(now, field.id, &Field::id);
    if (kept != now.end() && kept->name == field.name) continue;
    throw Error(
        ErrorKind::kInput,
        std::format("the column \"{}\" has been renamed, dropped or replaced since", field.name),
        "Go back to a later snapshot, or read that one with `headwater query --as-of`.");
  }
}

}  // namespace

const Snapshot& Resolve(const Table& table, const std::string& when) {
  if (const Snapshot* pinned = table.FindTag(when)) return *pinned;
  if (const std::optional<Timestamp> time = ParseTime(when)) return AtTime(table, *time);
  int64_t id = 0;
  const auto [end, failure] = std::from_chars(when.data(), when.data() + when.size(), id);
  if (failure != std::errc() || end != when.data() + when.size()) {
    throw Error(ErrorKind::kConfig, std::format("\"{}\" is not a time, a snapshot or a pin", when),
                "Write 2026-01-31T08:00:00Z, or 10m for ten minutes ago, or an id or a pin that "
                "`headwater history` lists.");
  }
  if (const Snapshot* snapshot = table.Find(SnapshotId{id})) return *snapshot;
  throw Error(ErrorKind::kInput, std::format("snapshot {} is not kept", id),
              "`headwater history` lists those that are.");
}

std::vector<Hold> Holds(const Table& table) {
  std::vector<Hold> holds;
  for (const auto& [tag, snapshot] : table.refs()) {
    if (tag == kOwnTag) continue;
    const std::string_view consumer = ConsumerOf(tag);
    holds.push_back({consumer.empty() ? tag : std::string(consumer), !consumer.empty(), snapshot});
  }
  return holds;
}

SnapshotId Pin(Table& table, const std::string& name, const std::optional<std::string>& when) {
  CheckName(name);
  SnapshotId id{};
  Retrying(table, [&] {
    id = (when ? Resolve(table, *when) : Current(table)).id;
    for (const Hold& hold : Holds(table)) {
      if (hold.name != name || (!hold.is_consumer && hold.snapshot == id)) continue;
      throw Error(ErrorKind::kConfig,
                  std::format("it has a {} named {}", hold.is_consumer ? "consumer" : "pin", name),
                  "Choose another name, or release that one with `headwater unpin`.");
    }
    table.Edit({.tags = {{name, id}}});
  });
  return id;
}

void Unpin(Table& table, const std::string& name) {
  Retrying(table, [&] {
    MetadataEdit edit;
    for (const std::string& tag : table.refs() | std::views::keys) {
      if (tag != kOwnTag && !name.empty() && (tag == name || ConsumerOf(tag) == name)) {
        edit.tags[tag] = std::nullopt;
      }
    }
    if (edit.tags.empty()) {
      throw Error(ErrorKind::kConfig, std::format("it has no pin or consumer named \"{}\"", name),
                  "`headwater history` lists them.");
    }
    table.Edit(edit);
  });
}

bool SetPaused(Table& table, bool paused) {
  bool changed = false;
  Retrying(table, [&] {
    changed = IsPaused(table) != paused;
    const auto value = paused ? std::optional<std::string>("true") : std::nullopt;
    if (changed) table.Edit({.properties = {{kPausedProperty, value}}});
  });
  return changed;
}

void Rollback(Table& table, const std::string& when) {
  Retrying(table, [&] {
    const Snapshot& target = Resolve(table, when);
    // Another engine's snapshot has the state of the last of ours before it.
    const Snapshot* own = &target;
    while (own != nullptr && OwnState(own).empty()) {
      own = own->parent ? table.Find(*own->parent) : nullptr;
    }
    if (own == nullptr || std::ranges::any_of(kPassingKeys, [&](const char* key) {
          return own->summary.contains(key);
        })) {
      throw Error(ErrorKind::kInput,
                  std::format("the state that goes with snapshot {} is no longer kept",
                              std::to_underlying(target.id)),
                  "Choose one that `headwater history` shows as live.");
    }
    CheckColumnsRemain(table, target);
    iceberg::SnapshotUpdate update{.base = target.id};
    Sign(update, OwnState(own));
    update.edit.properties = {
        {kPausedProperty, "true"},
        {kRollbackProperty, std::to_string(table.snapshots().back()->sequence_number + 1)}};
    // The key may have changed since.
    if (target.sequence_number < NumberProperty(table, kRollbackProperty) &&
        !table.schema().key.empty())
      update.edit.properties[kRekeyedProperty] = "true";
    table.Commit(update);
  });
}

std::vector<std::optional<SnapshotId>> BeginConsuming(Table& table, const std::string& consumer) {
  CheckName(consumer);
  const std::string finished_tag = std::string(kConsumerPrefix) + consumer;
  std::vector<std::optional<SnapshotId>> stops;
  Retrying(table, [&] {
    if (table.refs().contains(consumer)) {
      throw Error(ErrorKind::kConfig, "it has a pin named " + consumer,
                  "Give the consumer another name.");
    }
    if (table.current() == nullptr) return;
    const Snapshot* finished = table.FindTag(finished_tag);
    stops = {finished != nullptr ? std::optional(finished->id) : std::nullopt};
    const auto tag_of = [&](const Snapshot* snapshot) {
      return std::format("{}.{}", finished_tag, snapshot->sequence_number);
    };
    for (const Snapshot* snapshot : table.snapshots()) {
      if (table.refs().contains(tag_of(snapshot))) stops.emplace_back(snapshot->id);
    }
    const SnapshotId current = table.current()->id;
    if (stops.back() == current) return;
    stops.emplace_back(current);
    table.Edit({.tags = {{tag_of(table.current()), current}}});
  });
  return stops;
}

void FinishConsuming(Table& table, const std::string& consumer, SnapshotId reached) {
  Retrying(table, [&] {
    const std::string finished_tag = std::string(kConsumerPrefix) + consumer;
    const Snapshot* target = table.Find(reached);
    // Another read as this consumer has finished first, or the consumer has been released.
    if (target == nullptr ||
        !table.refs().contains(std::format("{}.{}", finished_tag, target->sequence_number))) {
      return;
    }
    MetadataEdit edit;
    for (const auto& [tag, id] : table.refs()) {
      if (ConsumerOf(tag) == consumer &&
          table.Find(id)->sequence_number <= target->sequence_number) {
        edit.tags[tag] = std::nullopt;
      }
    }
    edit.tags[finished_tag] = reached;
    table.Edit(edit);
  });
}

}  // namespace headwater
