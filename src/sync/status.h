#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/units.h"
#include "iceberg/table.h"
#include "model/change_stream.h"
#include "store/object_store.h"

namespace headwater {

// What the warehouse says about a table.
struct TableStatus {
  std::string state;     // "new", "copying", "live", "paused" or "stopped".
  bool running = false;  // A process has reported on it in the last seconds.
  int64_t rows = 0;
  std::optional<double> copied;  // The fraction, while copying.
  std::optional<LogPosition> position;
  std::optional<Timestamp> watermark;  // It holds all that the source had committed by then.
  std::optional<Duration> lag;
  NulledCounts nulled;
  std::string error;  // Why it stopped, or what its source is retrying after.
  std::string remedy;
  bool error_is_its_own = false;  // And not its source's.
};

// `table` is its name in the config, and `source` is empty if it has none. It contacts no source.
TableStatus ReadTableStatus(const std::shared_ptr<ObjectStore>& store, const std::string& warehouse,
                            const std::string& source, const std::string& table,
                            const std::shared_ptr<iceberg::Catalog>& catalog);

}  // namespace headwater
