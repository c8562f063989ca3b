#pragma once

#include <vector>

#include "derive/derived_spec.h"
#include "pipeline/lineage.h"
#include "pipeline/warehouse.h"

namespace headwater {

// Like SpecOf, for each derived table, in the order of the lineage.
std::vector<DerivedSpec> DerivedSpecsOf(const Config& config, const Warehouse& warehouse,
                                        const Lineage& lineage);

// How many chains of them may move at once.
int ChainsAtOnce(const Config& config);

}  // namespace headwater
