#pragma once

#include <memory>
#include <string>

#include "sync/status.h"

namespace headwater {

// Like ReadTableStatus, for a table that takes messages.
TableStatus ReadIngestStatus(const SourceRecord& record, const std::string& table,
                             const std::shared_ptr<iceberg::Catalog>& catalog);

}  // namespace headwater
