#include "api/starter_config.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <ranges>
#include <set>

#include "sql/database.h"

namespace headwater::api {
namespace {

bool IsControl(unsigned char c) { return c < ' ' || c == 0x7F; }

// Text that YAML, and then the expansion of ${}, read back exactly. It has a dot or is a URL, so
// YAML cannot take it for null.
std::string Scalar(std::string_view text) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  if (text.contains('.') && std::ranges::all_of(text, plain)) return std::string(text);
  std::string quoted = "\"";
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (IsControl(c)) {
      quoted += std::format("\\x{:02x}", c);
      continue;
    }
    if (c == '"' || c == '\\') quoted += '\\';
    if (text.substr(at, 2) == "${") quoted += '$';
    quoted += c;
  }
  return quoted + '"';
}

// The config refuses a value that begins or ends with what looks like a slip, such as a curly
// quote.
std::string NameScalar(const TableName& table) {
  const std::string text = table.ToString();
  const auto beyond_ascii = [](unsigned char c) { return c >= 0x80; };
  if (beyond_ascii(text.front()) || text.ends_with("\u00A0")) {
    return Scalar(QuoteIdentifier(table.schema) + "." + QuoteIdentifier(table.name));
  }
  return Scalar(text);
}

std::string Comment(std::string_view text) {
  std::string comment;
  for (const auto range : std::views::split(text, '\n')) {
    std::string line(range.begin(), range.end());
    std::ranges::replace_if(line, IsControl, ' ');
    comment += std::format("  # {}\n", line);
  }
  return comment;
}

// Tables of the default schema choose first, so that they keep their own names.
std::vector<TableName> LakeNames(const std::vector<SurveyedTable>& tables,
                                 const std::string& default_schema) {
  std::vector<TableName> names(tables.size());
  std::set<std::string> taken;
  for (const bool in_default : {true, false}) {
    for (size_t at = 0; at < tables.size(); ++at) {
      const auto& [schema, table] = tables[at].name;
      if ((schema == default_schema) != in_default) continue;
      const std::string wanted = in_default ? table : schema + "_" + table;
      std::string name = wanted;
      for (int number = 2; !taken.insert(FoldCase(name)).second; ++number) {
        name = std::format("{}_{}", wanted, number);
      }
      names[at] = {"raw", name};
    }
  }
  return names;
}

}  // namespace

std::string StarterConfig::ToYaml() const {
  std::string yaml =
      std::format("warehouse: ./lake\n\nsources:\n  {}:\n    type: {}\n    url: {}\n\ntables:\n",
                  kSource, type, url ? Scalar(*url) : std::format("\"${{{}}}\"", kUrlVariable));
  const std::vector<TableName> names = LakeNames(tables, default_schema);
  std::string refused;
  for (size_t at = 0; at < tables.size(); ++at) {
    const std::string entry = std::format("{}: {{from: {}, table: {}}}", NameScalar(names[at]),
                                          kSource, NameScalar(tables[at].name));
    if (const auto& refusal = tables[at].refusal) {
      refused += "\n" + Comment(refusal->what()) + Comment(refusal->remedy()) + Comment(entry);
    } else {
      yaml += std::format("  {}\n", entry);
    }
  }
  return yaml + refused;
}

}  // namespace headwater::api
