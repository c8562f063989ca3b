#pragma once

#include <memory>
#include <stop_token>

#include "ingest/ingest_spec.h"

namespace headwater {

// Reads what a table takes before its topic. That is where the topic is to begin, so that a gap
// shows if the export takes long; a sample of the topic, whose types are likely better than the
// export's; and the export. `spec` and `source` must outlive it.
std::unique_ptr<MessageReader> ReadExport(const IngestTable& spec, Subscription subscription,
                                          MessageSource& source, bool once, std::stop_token stop);

}  // namespace headwater
