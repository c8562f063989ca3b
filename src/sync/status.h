#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "iceberg/table.h"
#include "model/change_stream.h"
#include "sync/source_record.h"

namespace headwater {

struct ShardStatus {
  std::string name;
  std::string state;  // "copying", "live" or "stopped".
  std::optional<LogPosition> position;
  std::string error;
};

// What the warehouse says about a table.
struct TableStatus {
  std::string state;     // "new", "copying", "live", "paused" or "stopped".
  bool running = false;  // A process has reported on it in the last seconds.
  int64_t rows = 0;
  std::optional<double> copied;         // The fraction, while copying.
  std::optional<LogPosition> position;  // Unless it has shards.
  std::optional<Timestamp> watermark;   // It holds all that the source had committed by then.
  std::optional<Duration> lag;
  NulledCounts nulled;
  std::map<std::string, int64_t> counts;   // Of records, by what became of them.
  std::map<std::string, int64_t> offsets;  // The next to be read, by topic and partition.
  std::vector<ShardStatus> shards;
  std::string error;  // Why it or a shard stopped, or what its source is retrying after.
  std::string remedy;
  bool error_is_its_own = false;  // And not its source's.
  bool has_commits = false;
};

// `table` is its name in the config, and `record` is null if it has no source. It contacts none.
TableStatus ReadTableStatus(const SourceRecord* record, const std::string& table,
                            const std::shared_ptr<iceberg::Catalog>& catalog);

// For a table whose records cannot be read.
TableStatus Unreadable(const Error& error);

}  // namespace headwater
