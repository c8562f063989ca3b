#pragma once

#include <optional>
#include <string>

#include "base/units.h"
#include "iceberg/table.h"
#include "model/change_stream.h"
#include "sync/copy_plan.h"

namespace headwater {

// Times are stored as microseconds since 1970.
inline int64_t ToMicros(Timestamp time) { return time.time_since_epoch().count(); }
inline Timestamp FromMicros(int64_t micros) { return Timestamp(Duration(micros)); }

// What shows that a log is the one we read before: no transaction touched the table between
// `position` and the table's own, but for one at `position` if it has a commit time.
struct LogWitness {
  LogPosition position{};
  std::optional<Timestamp> committed_at;
};

// How far a table has followed one shard of its source. It is committed with the rows.
struct ShardState {
  std::string log_identity;
  LogPosition position{};
  LogWitness witness;
  Timestamp watermark;  // The table holds all that the source had committed by then.
  CopyPlan copy;
  NulledCounts nulled;
};

// The state as it goes into a snapshot's summary. `live` says that nothing is left to read.
iceberg::Properties ToSummary(const ShardState& state, bool live);

struct CommittedState {
  LogPosition stored_position{};  // As committed. That of `shard` may have been moved on since.
  ShardState shard;
  bool live = false;
};

// Nothing for a table that we have never committed to.
std::optional<CommittedState> ReadCommittedState(const iceberg::Table& table);

}  // namespace headwater
