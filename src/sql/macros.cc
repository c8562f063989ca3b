#include "sql/macros.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <regex>

#include "base/error.h"
#include "model/table_name.h"

namespace headwater {
namespace {

bool Parses(Database& database, const std::string& sql) {
  return nlohmann::json::parse(database.SyntaxTree(sql)).value("error_type", "") != "parser";
}

bool IsBlank(Database& database, const std::string& sql) {
  const auto tree = nlohmann::json::parse(database.SyntaxTree(sql));
  return tree.contains("statements") && tree.at("statements").empty();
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

std::optional<Macro> Macro::Read(Database& database, const std::string& statement) {
  static const std::regex head(
      R"re(\bcreate\s+(?:or\s+replace\s+)?(?:temp\w*\s+)?(?:macro|function)\s+)re"
      R"re((?:if\s+not\s+exists\s+)?(?:\w+\.)*(?:"([^"]+)"|([^\s(]+)))re",
      std::regex::icase);
  static const std::regex as(R"(\bas(\s+table)?\b)", std::regex::icase);
  if (!Parses(database, statement) || IsBlank(database, statement)) return std::nullopt;
  const auto matches = [&](const std::regex& pattern, size_t from) {
    return std::ranges::subrange(
        std::sregex_iterator(statement.begin() + from, statement.end(), pattern),
        std::sregex_iterator());
  };
  for (const std::smatch& name : matches(head, 0)) {
    // Only what follows a comment's end makes the text before it more than blank.
    const std::string before = statement.substr(0, name.position());
    if (!IsBlank(database, before) || IsBlank(database, before + "select 1")) continue;
    Macro macro{FoldCase(name.str(1) + name.str(2))};
    for (const std::smatch& found : matches(as, name.position() + name.length())) {
      const std::string body = (found[1].matched ? "" : "select ") + found.suffix().str();
      if (macro.body.empty() && Parses(database, body)) macro.body = body;
    }
    return macro;
  }
  throw Error(ErrorKind::kConfig, "it has a statement that creates no macro",
              "Keep only `create macro` in it.");
}

}  // namespace headwater
