#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "sync/source_spec.h"

namespace headwater {

// Keeps the source's tables up to date until `stop`, or until none can ever go on. It starts from
// what the warehouse holds and keeps nothing, so the answer to any error it throws is to call it
// again. It throws that of a host only if all have failed. Returns why shards and hosts were
// stopped at the end, which it has logged.
//
// It calls `on_headway` when something was made durable, so whatever failed before is got past.
std::vector<Error> FollowSource(const SourceSpec& spec, const SyncContext& context,
                                const std::function<void()>& on_headway,
                                const std::stop_token& stop);

// Leaves the error where `status` shows it, unless another process is following the source. It is
// called when things are going wrong, so it does not throw.
void RecordSourceError(const std::string& source, const SyncContext& context, const Error& error);

}  // namespace headwater
