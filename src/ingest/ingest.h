#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "ingest/ingest_spec.h"
#include "sync/source_spec.h"

namespace headwater {

// Like FollowSource, for Kafka or files. Neither has a lock to take, so the process that starts
// last takes the source over, and the one before it waits until that has ended.
std::vector<Error> IngestSource(const IngestSpec& spec, const SyncContext& context,
                                const std::function<void()>& on_headway,
                                const std::stop_token& stop);

// What a standby keeps warm.
SourceSpec ForStandby(const IngestSpec& spec);

}  // namespace headwater
