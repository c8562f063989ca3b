#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/table.h"

// A table's past, and the edits that keep it or go back to it. Each edit is one commit, which is
// made again on the newest version if another writer comes first.
namespace headwater {

// Calls `commit` until it meets no conflict, with the table at its newest version after each.
void Retrying(iceberg::Table& table, const std::function<void()>& commit);

// A consumer's tags are "consumer.NAME" for where it finished, and "consumer.NAME.N" for each
// snapshot that it is heading for, by sequence number.
inline constexpr std::string_view kConsumerPrefix = "consumer.";

// Empty if the tag is not a consumer's.
std::string_view ConsumerOf(std::string_view tag);

// A time, or a duration ago.
std::optional<Timestamp> ParseTime(const std::string& text);

// The snapshot that a user means by a time, a duration ago, a snapshot's id or a pin. A time gives
// the last snapshot kept at or before it. Throws a config error for text that is none of these, and
// an input error if there is no such snapshot.
const iceberg::Snapshot& Resolve(const iceberg::Table& table, const std::string& when);

// Something that keeps a snapshot from expiring.
struct Hold {
  std::string name;
  bool is_consumer = false;
  iceberg::SnapshotId snapshot{};
};

// Pins and consumers, with other engines' tags and branches as pins.
std::vector<Hold> Holds(const iceberg::Table& table);

// `when` defaults to the current snapshot. A pin is never moved: that is a config error.
iceberg::SnapshotId Pin(iceberg::Table& table, const std::string& name,
                        const std::optional<std::string>& when);

// Releases the pin or consumer. Throws a config error if there is neither.
void Unpin(iceberg::Table& table, const std::string& name);

// Says whether that changed anything.
bool SetPaused(iceberg::Table& table, bool paused);

// Commits a snapshot with the rows and the state of an earlier one, and pauses the table.
void Rollback(iceberg::Table& table, const std::string& when);

// Holds the current snapshot for the consumer, and gives the snapshots that it is to go through:
// where it last finished, or nothing for a new one; where an unfinished read was heading, if one
// was; and the current one. A reader that died may have seen any part of that read, so it comes
// again first. Empty if the table has no snapshot.
std::vector<std::optional<iceberg::SnapshotId>> BeginConsuming(iceberg::Table& table,
                                                               const std::string& consumer);

// The consumer has all up to `reached`.
void FinishConsuming(iceberg::Table& table, const std::string& consumer,
                     iceberg::SnapshotId reached);

}  // namespace headwater
