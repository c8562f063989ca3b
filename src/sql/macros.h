#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/database.h"

namespace headwater {

// DuckDB creates no macro whose tables are missing, and shows the syntax only of a SELECT. So these
// find the parts of a file by asking its parser about pieces of the text.

// Each starts with the line ends that stand before it, so that errors name the right line.
std::vector<std::string> SplitStatements(Database& database, const std::string& file);

struct Macro {
  // Nothing for a comment, or for text that does not parse. Throws a config error for a statement
  // of another kind.
  static std::optional<Macro> Read(Database& database, const std::string& statement);

  std::string name;  // Folded.
  std::string body;  // As a SELECT. Empty if it has several.
};

}  // namespace headwater
