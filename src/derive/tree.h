#pragma once

#include "derive/definition.h"
#include "derive/scope.h"

namespace headwater {

// A change touches the nodes below it, which need those above them.
struct Tree {
  // The columns of `sql`. Each that is inherited follows, with the node's own value. A parent has
  // the same home.
  enum Column { kId, kHome, kParent, kStops, kFirstValue };

  std::string sql;  // Gives the nodes.

  Schema columns;  // Of the table.
  std::vector<std::string> key;
  Scope scope;
};

// Throws a config error.
Tree PlanTree(const TreeDefinition& definition, std::span<const Select::Table> tables);

}  // namespace headwater
