#pragma once

#include "codec/message_decoder.h"
#include "ingest/ingest_state.h"

namespace headwater {

// Does to Debezium's changes what depends on those before them: gives them their `_position`, and
// leaves out the tombstone that follows a delete, and what a truncate has outdated.
ChangeBatch PutInOrder(const Decoded& decoded, const DecodeRules& rules, IngestState& state);

}  // namespace headwater
