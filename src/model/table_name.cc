#include "model/table_name.h"

#include <format>
#include <vector>

#include "base/error.h"

namespace headwater {

std::string QuoteIfNeeded(const std::string& part) {
  return part.find_first_of(".*\"") == std::string::npos ? part : QuoteIdentifier(part);
}

TableName TableName::Parse(std::string_view text, std::string_view default_schema) {
  std::vector<std::string> parts(1);
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (quoted && text.substr(at, 2) == "\"\"") {
      parts.back() += text[at++];
    } else if (text[at] == '"') {
      quoted = !quoted;
    } else if (text[at] == '.' && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += text[at];
    }
  }
  if (parts.size() == 1) parts.emplace(parts.begin(), default_schema);
  if (quoted || parts.size() != 2 || parts[0].empty() || parts[1].empty()) {
    throw Error(ErrorKind::kConfig, std::format("'{}' is not a table name", text),
                R"(Write schema.table. Put a part that holds a dot in quotes: raw."v1.2".)");
  }
  return {parts[0], parts[1]};
}

std::string TableName::ToString() const {
  return QuoteIfNeeded(schema) + "." + QuoteIfNeeded(name);
}

std::string QuoteIdentifier(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string FoldCase(std::string_view name) {
  std::string folded(name);
  for (char& c : folded) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return folded;
}

}  // namespace headwater
