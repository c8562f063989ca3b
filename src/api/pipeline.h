#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "pipeline/config.h"
#include "pipeline/run.h"
#include "sync/status.h"

namespace headwater::api {

// Runs the pipeline. Returns why tables or sources stopped, which is also in the log.
std::vector<Error> Run(const Config& config, const RunOptions& options,
                       const std::stop_token& stop);

struct TableReport {
  std::string table;
  TableStatus status;
};

// Every table, in the config's order. One whose records cannot be read counts as stopped.
std::vector<TableReport> Status(const Config& config);

// Releases what the source's server keeps for us, and says what was done, a sentence each. The
// lake's tables stay.
std::vector<std::string> Teardown(const Config& config, const std::string& source);

}  // namespace headwater::api
