#include "codec/csv_values.h"

#include <format>

namespace headwater {
namespace {

using Kind = Value::Kind;

constexpr size_t kNone = std::string_view::npos;

// The quote that closes the one at `open`.
size_t FindClose(std::string_view text, size_t open) {
  size_t close = text.find('"', open + 1);
  while (close != kNone && text.substr(close).starts_with("\"\""))
    close = text.find('"', close + 2);
  return close;
}

bool IsBreak(char c) { return c == '\n' || c == '\r'; }

// Calls `visit` with the text of each field, or with nothing for a null.
void ForEachField(std::string_view row, char delimiter, Document& document, const auto& visit) {
  if (row.contains('\0') || !IsUtf8(row))
    FailRecord("it is not UTF-8 text", "Save it as UTF-8, or convert it with iconv.");
  while (!row.empty() && IsBreak(row.back())) row.remove_suffix(1);
  for (size_t end = 0; end != kNone; row.remove_prefix(end == kNone ? 0 : end + 1)) {
    if (!row.starts_with('"')) {
      end = row.find(delimiter);
      visit(row.empty() || end == 0 ? std::nullopt : std::optional(row.substr(0, end)));
      continue;
    }
    const size_t close = FindClose(row, 0);
    if (close == kNone || (close + 1 < row.size() && row[close + 1] != delimiter)) {
      FailRecord("a quote does not close at the end of its field",
                 "Write a quote inside a quoted field as two.");
    }
    end = close + 1 < row.size() ? close + 1 : kNone;
    std::string_view text = row.substr(1, close - 1);
    if (text.contains('"')) {
      std::string plain;
      for (size_t at = 0; at < text.size(); at += text[at] == '"' ? 2 : 1) plain += text[at];
      text = document.Keep(std::move(plain));
    }
    visit(std::optional(text));
  }
}

}  // namespace

std::optional<char> ParseCsvDelimiter(std::string_view text) {
  if (text == "\\t") return '\t';
  if (text.size() != 1 || text.front() == '"' || IsBreak(text.front())) return std::nullopt;
  return text.front();
}

std::optional<size_t> FindCsvRowEnd(std::string_view text, char delimiter, bool is_all) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (IsBreak(text[at])) return at;
    if (text[at] != '"' || (at > 0 && text[at - 1] != delimiter)) continue;
    const size_t close = FindClose(text, at);
    if (close >= text.size() - 1 && !is_all) return std::nullopt;
    if (close != kNone &&
        (close + 1 == text.size() || text[close + 1] == delimiter || IsBreak(text[close + 1])))
      at = close;
  }
  return is_all ? std::optional(text.size()) : std::nullopt;
}

Value& ParseCsvFields(std::string_view row, char delimiter, Document& document) {
  document.Clear();
  document.Nest(Kind::kArray, {}, [&] {
    ForEachField(row, delimiter, document, [&](std::optional<std::string_view> text) {
      document.Add(Kind::kText, {}).text = text.value_or("");
    });
  });
  return document.root();
}

Value& ParseCsvRow(std::string_view row, char delimiter, std::span<const std::string> names,
                   Document& document) {
  document.Clear();
  size_t count = 0;
  document.Nest(Kind::kObject, {}, [&] {
    ForEachField(row, delimiter, document, [&](std::optional<std::string_view> text) {
      const size_t at = count++;
      if (at >= names.size() || (!text && names[at].empty())) return;
      document.Add(text ? Kind::kText : Kind::kNull, names[at]).text = text.value_or("");
    });
  });
  if (count != names.size()) {
    FailRecord(std::format("it has {} fields where the header has {}", count, names.size()),
               "Put a field that holds the delimiter or a line break in double quotes.");
  }
  return document.root();
}

}  // namespace headwater
