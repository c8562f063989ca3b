#include "model/table_pattern.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "base/error.h"

namespace headwater {
namespace {

// What stands around the stars.
std::vector<std::string> Pieces(const std::string& part, char star) {
  return part | std::views::split(star) | std::ranges::to<std::vector<std::string>>();
}

bool Fits(const std::vector<std::string>& pieces, std::string_view text) {
  if (!text.starts_with(pieces.front())) return false;
  text.remove_prefix(pieces.front().size());
  for (const std::string& piece : std::span(pieces).subspan(1, pieces.size() - 2)) {
    const size_t at = text.find(piece);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + piece.size());
  }
  return text.ends_with(pieces.back());
}

std::string Join(const std::vector<std::string>& pieces, std::string_view between) {
  return pieces | std::views::join_with(between) | std::ranges::to<std::string>();
}

}  // namespace

TablePattern TablePattern::Parse(std::string_view text, std::string_view default_schema) {
  TableName::Parse(text, default_schema);  // For its errors, which quote the text.
  std::string marked(text);
  bool quoted = false;
  for (char& c : marked) {
    quoted ^= c == '"';
    if (c == '*' && !quoted) c = kStar;
  }
  return TablePattern(TableName::Parse(marked, default_schema));
}

std::string TablePattern::ToString() const {
  const auto show = [](const std::string& part) {
    std::vector<std::string> pieces = Pieces(part, kStar);
    for (std::string& piece : pieces) piece = QuoteIfNeeded(piece);
    return Join(pieces, "*");
  };
  return show(parts_.schema) + "." + show(parts_.name);
}

const TableName& TablePattern::exact() const {
  Assert(!varies(), "a pattern that names one table has no star");
  return parts_;
}

bool TablePattern::Matches(const TableName& table) const {
  const auto fits = [](const std::string& part, const std::string& text) {
    return part.contains(kStar) ? Fits(Pieces(part, kStar), text) : part == text;
  };
  return fits(parts_.name, table.name) && fits(parts_.schema, table.schema);
}

TablePattern TablePattern::WithName(std::string name) const {
  return TablePattern({parts_.schema, std::move(name)});
}

TableName TablePattern::Fill(std::string_view text) const {
  return {Join(Pieces(parts_.schema, kStar), text), Join(Pieces(parts_.name, kStar), text)};
}

}  // namespace headwater
