#pragma once

#include <stop_token>

#include "sync/source_spec.h"

namespace headwater {

// Returns once no other process is following the source, or on `stop`. Meanwhile it keeps the
// cache's index of each table up to date, and contacts no host.
void StandBy(const SourceSpec& spec, const SyncContext& context, const std::stop_token& stop);

}  // namespace headwater
