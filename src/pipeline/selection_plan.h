#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/schema.h"
#include "model/source.h"
#include "pipeline/config.h"

namespace headwater {

// Where a column of the lake's table comes from.
struct KeptColumn {
  int source = 0;  // Indexes the source's schema.
  std::optional<Mask> mask;
};

// A selection, with its names checked against one source table and resolved.
struct SelectionPlan {
  Schema schema;
  std::vector<KeptColumn> kept;    // One for each field of `schema`.
  std::vector<int> where_columns;  // Index the source's schema.
};

// Whether `include` and `exclude` let through a column that is not in the key.
bool Keeps(const Selection& selection, std::string_view column);

// Whether the source is to deliver the column as its own text.
bool WantsText(const Selection& selection, const std::string& column);

// Throws a config error.
SelectionPlan PlanSelection(const Selection& selection, const TableDescription& source);

}  // namespace headwater
