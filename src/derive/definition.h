#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/units.h"
#include "model/table_name.h"
#include "sql/statement.h"

namespace headwater {

struct TreeDefinition {
  // A table whose rows are nodes.
  struct From {
    TableName table;
    std::string id;
    std::string parent;   // Empty if they are all roots.
    std::string stop_at;  // Or empty.
  };

  enum class Inheritance { kUnion, kNearest };

  std::vector<From> from;
  std::vector<std::pair<std::string, Inheritance>> inherit;
};

// How a table is computed from others.
struct Derivation {
  SqlText sql;  // A tree has only its place.
  Functions functions;
  std::optional<TreeDefinition> tree;
  std::optional<Duration> every;
  bool keeps_lookups = false;  // A row keeps what it looked up when it came.
  bool rejects = false;        // A row that the SQL fails on is set aside.
};

}  // namespace headwater
