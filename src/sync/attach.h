#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "iceberg/table.h"
#include "model/shaper.h"
#include "model/source.h"
#include "sync/table_spec.h"

namespace headwater {

struct AttachedTable {
  FollowedTable followed;
  std::unique_ptr<Shaper> shaper;
  iceberg::Table table;
};

// What the lake's table is made with. Throws a config error if the spec does not fit the columns.
iceberg::Definition LayOut(const TableSpec& spec, const Shaper& shaper);

// Has the source follow the table, and creates it in the lake if `stored` is empty. Throws an input
// or config error if what the config and the source give now is not what the lake's table holds.
// A table that is refused is not published.
AttachedTable Attach(const TableSpec& spec, Source& source, std::optional<iceberg::Table> stored,
                     const std::string& shape);

bool FollowsASource(const iceberg::Table& table);

// The remedy for a table that cannot go on from what it holds.
std::string HowToCopyAfresh(const TableSpec& spec);

}  // namespace headwater
