#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "sync/source_spec.h"

namespace headwater {

struct Preview {
  std::vector<std::string> actions;  // Each names its table.
  std::vector<Error> errors;         // What would stop.
};

// What following the source would begin by doing. It changes nothing, and a process that is
// following the source is not in its way.
Preview PreviewSource(const SourceSpec& spec, const SyncContext& context);

}  // namespace headwater
