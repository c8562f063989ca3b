#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/config.h"
#include "sync/status.h"

namespace headwater::api {

struct TableReport {
  std::string table;
  std::string source;  // Empty if it has none.
  TableStatus status;
};

// Every table, in the config's order, and those of rejects that exist. One whose records cannot be
// read counts as stopped. It contacts no source.
std::vector<TableReport> Status(const Config& config);

struct SlotReport {
  std::string source;
  std::string shard;
  std::string slot;
  std::optional<int64_t> retained_bytes;  // Nothing if there is no slot, or its host is silent.
};

// The slots of the sources that have been followed. A running process has left their figures in the
// warehouse. Without one, it asks the hosts, and waits a moment for them.
std::vector<SlotReport> Slots(const Config& config);

}  // namespace headwater::api
