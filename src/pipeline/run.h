#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "pipeline/config.h"
#include "pipeline/warehouse.h"
#include "sync/progress.h"
#include "sync/table_spec.h"

namespace headwater {

struct RunOptions {
  bool once = false;                // Catch up to where the sources are now, then return.
  std::vector<std::string> select;  // Globs over table names. None selects all.
  ProgressListener on_progress;
};

// For a table that has a source.
TableSpec SpecOf(const Config& config, const Warehouse& warehouse, const TableConfig& table);

// Runs until `stop`, until caught up with `once`, or until no table can go on. On `stop` it commits
// what is whole. Returns why tables or sources stopped, which it has also logged.
std::vector<Error> RunPipeline(const Config& config, const RunOptions& options,
                               const std::stop_token& stop);

}  // namespace headwater
