#pragma once

#include <span>
#include <string>
#include <vector>

#include "derive/definition.h"
#include "derive/scope.h"

namespace headwater {

// A tree is a recursive query. A change touches the nodes below it, which need those above them.
struct Tree {
  static constexpr int kMaxDepth = 1000;

  std::string sql;
  std::vector<std::string> key;
  Scope scope;
};

// Throws a config error.
Tree PlanTree(const TreeDefinition& definition, std::span<const Select::Table> tables);

}  // namespace headwater
