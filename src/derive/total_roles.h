#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <vector>

#include "derive/relation.h"

namespace headwater {

struct TotalRoles {
  std::vector<Totals::Role> roles;
  const nlohmann::json* aggregate = nullptr;  // Within the plan.
};

// Nothing unless the plan shows every key of one GROUP BY, with no HAVING, and otherwise only what
// is computed from the keys, counts, exact sums, minimums and maximums.
std::optional<TotalRoles> FindTotalRoles(const nlohmann::json& plan);

}  // namespace headwater
