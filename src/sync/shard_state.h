#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/units.h"
#include "iceberg/table.h"
#include "model/change_stream.h"
#include "model/table_name.h"
#include "sync/column_map.h"
#include "sync/copy_plan.h"

// A shard is one table of one host. What is here is committed with the rows.
namespace headwater {

// Names the one host of a source that has no `shards`, and the one shard of a table that has none.
inline constexpr const char* kDefaultName = "default";

// Times are stored as microseconds since 1970.
inline int64_t ToMicros(Timestamp time) { return time.time_since_epoch().count(); }
inline Timestamp FromMicros(int64_t micros) { return Timestamp(Duration(micros)); }

// What shows that a log is the one we read before: no transaction touched the table between
// `position` and the table's own, but for one at `position` if it has a commit time.
struct LogWitness {
  LogPosition position{};
  std::optional<Timestamp> committed_at;
};

// How far a table has followed a shard.
struct ShardState {
  int64_t epoch = 0;  // Rises when the position is set anew, and does not follow from the last.
  LogPosition position{};
  LogWitness witness;
  Timestamp watermark;  // The table holds all that the source had committed by then.
  CopyPlan copy;
  NulledCounts nulled;
  bool in_doubt = false;  // See TableCheck.
};

// What is followed. It seldom changes.
struct ShardDefinition {
  std::string host;
  TableName table;
  std::string log_identity;
  std::string shape;      // See TableCheck.
  std::string selection;  // See Shaper::Fingerprint.
  ColumnMap columns;
  std::string request;  // The last `resync` that it took up.

  bool operator==(const ShardDefinition& other) const = default;
};

struct Shard {
  ShardState state;
  std::shared_ptr<const ShardDefinition> definition;
};

struct TableState {
  // The lowest of its shards'. Zero if it has none.
  Timestamp watermark() const;

  std::map<std::string, Shard> shards;  // By their value of `_shard`.
  bool live = false;                    // Nothing is left to read.
};

// The keys of a snapshot's state, and the text of the last two.
inline constexpr const char* kStateKey = "headwater.state";
inline constexpr const char* kShardsKey = "headwater.shards";
inline constexpr const char* kDefinitionsKey = "headwater.definitions";
std::string SerializeStates(const TableState& state);
std::string SerializeDefinitions(const TableState& state);

// It has no shard if we have never committed to the table.
TableState ReadTableState(const iceberg::Table& table);

}  // namespace headwater
