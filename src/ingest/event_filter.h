#pragma once

#include <optional>

#include "ingest/ingest_spec.h"
#include "ingest/ingest_state.h"

namespace headwater {

// Leaves out the events that are before `expired_before` or are duplicates, and counts them, and
// those that are late.
ChangeBatch FilterEvents(const ChangeBatch& events, const IngestTable& spec,
                         std::optional<Timestamp> expired_before, TableWriter& writer,
                         IngestState& state);

}  // namespace headwater
