#include <arrow/util/utf8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <format>
#include <utility>

#include "store/object_store.h"

namespace headwater {
namespace {

// Controls, spaces and invisible marks beyond ASCII, which URI parsers refuse or trim. UTF-8 sorts
// as its code points do.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kBlanks = {{
    {"\u0080", "\u00a0"},
    {"\u1680", "\u1680"},
    {"\u2000", "\u200f"},
    {"\u2028", "\u202f"},
    {"\u205f", "\u206f"},
    {"\u3000", "\u3000"},
    {"\ufeff", "\ufeff"},
}};

bool StaysAsItIs(std::string_view character) {
  if (character.size() == 1) {
    const char c = character.front();
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-';
  }
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(character) &&
         std::ranges::none_of(kBlanks, [character](const auto& range) {
           return range.first <= character && character <= range.second;
         });
}

}  // namespace

// The escape is "~", because readers disagree on whether "%" in a path is one.
std::string PathSegment(std::string_view name) {
  if (name.empty()) return "~";
  std::string segment;
  while (!name.empty()) {
    const auto lead = static_cast<uint8_t>(name.front());
    const std::string_view character = name.substr(0, std::max(std::countl_one(lead), 1));
    if (StaysAsItIs(character)) {
      segment += character;
      name.remove_prefix(character.size());
    } else {
      segment += std::format("~{:02X}", lead);
      name.remove_prefix(1);
    }
  }
  return segment;
}

}  // namespace headwater
