#pragma once

#include <functional>
#include <string>

#include "ingest/ingest_spec.h"
#include "pipeline/config.h"
#include "pipeline/warehouse.h"

namespace headwater {

// For a table that takes messages.
ColumnRules ColumnRulesOf(const TableConfig& table);

// Like SpecOf, for a source of messages.
IngestSpec IngestSpecOf(const Config& config, const Warehouse& warehouse,
                        const SourceConfig& source,
                        const std::function<bool(const std::string&)>& selects = {});

}  // namespace headwater
