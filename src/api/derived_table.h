#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "pipeline/derived_specs.h"

namespace headwater::api {

// The config's derived tables, and one of them.
struct DerivedTableSpec {
  DerivedTableSpec(const Config& config, const std::string& name)
      : wanted(config.FindTable(name)),
        warehouse(config),
        lineage(config),
        specs(DerivedSpecsOf(config, warehouse, lineage)) {
    if (!wanted.derivation)
      throw Error(ErrorKind::kConfig, name + " is not computed from other tables",
                  "Name a table that has `sql` or `tree`.");
  }

  const DerivedSpec& spec() const {
    return *std::ranges::find(specs, wanted.name.ToString(), &DerivedSpec::name);
  }

  const TableConfig& wanted;
  Warehouse warehouse;
  Lineage lineage;
  std::vector<DerivedSpec> specs;
};

}  // namespace headwater::api
