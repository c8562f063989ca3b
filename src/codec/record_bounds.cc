#include "codec/record_bounds.h"

#include <algorithm>
#include <string>

#include "codec/yson.h"

namespace headwater {
namespace {

std::string_view SkipAny(std::string_view text, std::string_view skipped) {
  return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

// If not, an object that follows is the next record, and this one was cut short.
bool AwaitsValue(std::string_view text, char bracket) {
  const char last = text[text.find_last_not_of(" \t\r\n")];
  return std::string_view(bracket == '[' ? "[,;>" : ":=>").contains(last);
}

}  // namespace

std::optional<size_t> FindDocumentEnd(std::string_view text, bool is_yson, bool is_all) {
  std::string open;  // The brackets.
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\n') {
      if (quoted || open.empty() ||
          (text.substr(at).starts_with("\n{") && !AwaitsValue(text.substr(0, at), open.back())))
        return at;
    } else if (quoted) {
      quoted = c != '"';
      if (c == '\\') ++at;
    } else if (c == '"') {
      quoted = true;
    } else if (c == '{' || c == '[' || c == '<') {
      open += c;
    } else if (c == '}' || c == ']' || c == '>') {
      if (!open.empty()) open.pop_back();
      if (open.empty() && c != '>') return at + 1;
    } else if (open.empty() && c == (is_yson ? ';' : ',')) {
      return at;
    } else if (is_yson && c >= yson::kString && c <= yson::kUnsigned) {
      at += yson::ScalarSize(text.substr(at)) - 1;
    }
  }
  return is_all ? std::optional(text.size()) : std::nullopt;
}

bool HasJsonDocuments(std::string_view text) {
  text = SkipAny(text, " \t\r\n");
  if (text.starts_with('{')) return SkipAny(text.substr(1), " \t\r").starts_with('\n');
  const std::string_view inside = SkipAny(text.substr(text.empty() ? 0 : 1), " \t\r\n");
  return text.starts_with('[') && (inside.starts_with('{') || inside.starts_with(']'));
}

}  // namespace headwater
