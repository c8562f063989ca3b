#pragma once

#include <nlohmann/json_fwd.hpp>

#include <set>
#include <string>

#include "model/table_name.h"

namespace headwater {

// As SQL compares it.
TableName Folded(const TableName& table);

// What SQL names, folded. The name of a WITH query counts as a table of the schema "main".
struct References {
  // Adds those of a syntax tree.
  void Collect(const nlohmann::json& node);

  std::set<TableName> tables;
  std::set<std::string> functions;
  bool catalog = false;  // The SQL asks what tables there are.
};

}  // namespace headwater
