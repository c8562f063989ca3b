#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "pipeline/config.h"
#include "pipeline/run.h"

namespace headwater::api {

// Runs the pipeline. Returns why tables or sources stopped, which is also in the log.
std::vector<Error> Run(const Config& config, const RunOptions& options,
                       const std::stop_token& stop);

// What Run would begin by doing.
Preview DryRun(const Config& config, const RunOptions& options);

// Releases what the source's servers, or that of one shard, keep for us. `say` is told what was
// done, a sentence at a time. The lake's tables stay. Returns the errors of the hosts that failed.
std::vector<Error> Teardown(const SourceConfig& source, const std::optional<std::string>& shard,
                            const std::function<void(const std::string&)>& say);

}  // namespace headwater::api
