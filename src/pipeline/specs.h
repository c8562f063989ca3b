#pragma once

#include <functional>
#include <string>

#include "pipeline/config.h"
#include "pipeline/warehouse.h"
#include "sync/source_spec.h"

// Turns the config into what `sync` takes. The specs refer to the arguments.
namespace headwater {

// For a table that has a source.
TableSpec SpecOf(const Config& config, const Warehouse& warehouse, const TableConfig& table);

// `selects` says of a table's name whether it is to be followed. Unset, all are.
SourceSpec SpecOf(const Config& config, const Warehouse& warehouse, const SourceConfig& source,
                  const std::function<bool(const std::string&)>& selects = {});

// The config, with the tables that its families have made so far among its `tables`. Only if it has
// a family does this read the warehouse.
Config WithFamilyTables(Config config);

}  // namespace headwater
