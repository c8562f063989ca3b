#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "codec/avro_values.h"
#include "codec/debezium.h"
#include "codec/row_builder.h"
#include "model/change_batch.h"
#include "model/messages.h"
#include "model/table_pattern.h"

namespace headwater {

// The source position that orders a Debezium table's changes, and what a record does.
inline constexpr const char* kPositionColumn = "_position";
inline constexpr const char* kOpColumn = "_op";

// How a table's messages become its changes.
struct DecodeRules {
  bool is_ordered_by_position() const {
    return format.is_debezium() && !key.empty() && order_by.empty();
  }

  FormatOptions format;
  avro::SchemaRegistry registry;
  ColumnRules columns;
  std::vector<std::string> key;
  std::string order_by;
  std::string event_time;
  bool patches = false;
  bool stops = false;  // At a bad record, which is otherwise a reject.

  std::optional<TablePattern> table;  // Changes of Debezium's other tables are passed over.
  std::string shard_column;           // If not empty, it tells the source's tables apart.
};

// Rows that come in their own order: those of one server in one partition. Files are one partition,
// which has no name.
struct Lane {
  std::string partition;
  std::string server;

  auto operator<=>(const Lane& other) const = default;
};

// What a change's message said beyond its cells.
struct ChangeNote {
  enum class Role : uint8_t { kChange, kSnapshot, kTombstone, kExport };

  uint32_t lane = 0;
  Role role = Role::kChange;
  std::optional<Timestamp> time;  // Its event time, or else its commit's.
  uint64_t message_key = 0;       // A hash. Zero if it has none, or is not from Debezium.
  debezium::Place place;
};

struct Reject {
  std::string place;
  std::string reason;
  std::optional<std::string> key;
  std::optional<std::string> bytes;
};

// Among the messages of a parcel's portions.
struct MessageIndex {
  size_t portion = 0;
  size_t message = 0;
};

struct Decoded {
  Schema schema;  // The known columns in their order, perhaps wider, and then the new ones.

  // Their `_position` is null. A kRekey has only its key, and asks for the cells of the row that
  // the change before it deletes.
  ChangeBatch changes;

  std::vector<ChangeNote> notes;
  std::vector<Lane> lanes;
  std::vector<Reject> rejects;
  bool is_declared = false;  // A record came with a schema.

  // The first message that is not in here: past the last, unless the batch is full or has failed.
  MessageIndex end;
  std::optional<Error> failure;
};

// Throws if the schema registry fails. Thread-safe.
Decoded Decode(std::span<const Portion> portions, MessageIndex begin, const Schema& known,
               const DecodeRules& rules);

// From the cell of a date or a timestamp.
Timestamp ToEventTime(int64_t cell, bool is_date);
std::vector<std::optional<Timestamp>> EventTimesOf(const arrow::Array& column);

}  // namespace headwater
