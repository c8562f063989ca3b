#pragma once

#include <vector>

#include "api/doctor.h"
#include "base/error.h"
#include "pipeline/warehouse.h"

namespace headwater::api {

inline Finding Problem(const Error& error) {
  return {Finding::Level::kProblem, error.what(), error.remedy()};
}

// Of the warehouse, the cache and the catalog, with what S3's requests would cost.
std::vector<Finding> CheckStorage(const Config& config, const Warehouse& warehouse);

}  // namespace headwater::api
