#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "pipeline/config.h"
#include "sync/preview.h"
#include "sync/progress.h"

namespace headwater {

struct RunOptions {
  bool once = false;                  // Catch up to where the sources are now, then return.
  bool standby = false;               // Wait while another process follows a source.
  std::vector<std::string> select;    // Globs over table names. None selects all.
  std::optional<std::string> source;  // The only one to follow.
  ProgressListener on_progress;
  bool keeps_no_past = false;  // See DeriveContext.
};

// Runs until `stop`, until caught up with `once`, or until no table can go on. On `stop` it commits
// what is whole. Returns why tables or sources stopped, which it has also logged.
std::vector<Error> RunPipeline(const Config& config, const RunOptions& options,
                               const std::stop_token& stop);

// What RunPipeline would begin by doing. It changes nothing.
Preview PreviewPipeline(const Config& config, const RunOptions& options);

}  // namespace headwater
