#include "sql/macros.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <regex>

#include "model/table_name.h"

namespace headwater {
namespace {

bool Parses(Database& database, const std::string& sql) {
  return nlohmann::json::parse(database.SyntaxTree(sql)).value("error_type", "") != "parser";
}

}  // namespace

std::vector<std::string> SplitStatements(Database& database, const std::string& file) {
  if (!Parses(database, file)) return {file};
  std::vector<std::string> statements;
  std::string statement;
  for (const char c : file) {
    statement += c;
    // A semicolon ends it unless it is in quotes, or in a comment, where any text may follow.
    if (c != ';' || !Parses(database, statement) || Parses(database, statement + ")")) continue;
    statements.push_back(statement);
    statement.assign(std::ranges::count(statement, '\n'), '\n');
  }
  statements.push_back(statement);
  return statements;
}

Macro Macro::Read(Database& database, const std::string& statement) {
  static const std::regex sign(R"re(\b(?:macro|function)\s+(?:if\s+not\s+exists\s+)?(?:\w+\.)*)re"
                               R"re((?:"([^"]+)"|([^\s(]+))\s*\(|\bas(\s+table)?\b)re",
                               std::regex::icase);
  std::string name;
  for (std::sregex_iterator at(statement.begin(), statement.end(), sign), end; at != end; ++at) {
    const std::smatch& found = *at;
    if (found[1].matched || found[2].matched) {
      name = FoldCase(found.str(1) + found.str(2));
      continue;
    }
    const std::string body = (found[3].matched ? "" : "select ") + found.suffix().str();
    if (!name.empty() && Parses(database, body)) return {name, body};
  }
  return {};
}

}  // namespace headwater
