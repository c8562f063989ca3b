#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "codec/message_decoder.h"
#include "iceberg/table.h"
#include "model/messages.h"
#include "sync/source_record.h"

namespace headwater {

// The business time of one lane.
struct LaneClock {
  Timestamp newest;    // Of its events. Zero before the first.
  Timestamp heard_at;  // When its last message was taken, or else when it was first seen.
};

// What a lane has shown of its server's log. See debezium::Place.
struct LaneLog {
  int64_t snapshot = 0;  // The position of the latest.
  int64_t highest = 0;
  int64_t server_id = 0;
  int64_t shift = 0;  // Is added to positions, so that a new server's follow the old one's.
};

// How far a table has taken its messages. It commits with the rows. While no rows come, a later one
// with the same `commit` is in the source's record.
struct IngestState {
  static constexpr const char* kKey = "headwater.messages";

  // The table's, if it exists, or the later one of `record`. Throws an input error.
  static IngestState Read(const iceberg::Table* table, const TableRecord* record);
  std::string Serialize() const;

  int64_t commit = 0;  // Random, and zero before the first.
  bool has_begun = false;
  bool awaits_export = false;
  std::map<std::string, Cursor> cursors;

  std::map<Lane, LaneClock> clocks;
  Timestamp watermark;
  Timestamp caught_up_at;  // It has all that its source had then.

  std::map<Lane, LaneLog> logs;
  std::map<std::string, std::vector<uint64_t>> awaiting_tombstones;  // Keys, by partition.
  std::map<std::string, int64_t> truncated_at;                       // Positions, by shard.

  // Of records: "rejected", "late", "duplicate" and "expired".
  std::map<std::string, int64_t> counts;
};

}  // namespace headwater
