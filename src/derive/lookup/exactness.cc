#include "derive/lookup/exactness.h"

#include <algorithm>
#include <charconv>
#include <format>

#include "base/error.h"
#include "sql/text_row.h"

namespace headwater {
namespace {

constexpr std::string_view kNotZero = "123456789";
constexpr size_t kNowhere = std::string_view::npos;

// How many digits after the point a number needs. None, if the text is no number.
int64_t PlacesOf(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_first_of("eE"));
  const size_t last = digits.find_last_of(kNotZero);
  if (last == kNowhere || digits.find_first_not_of(" +-.0123456789") != kNowhere) return 0;
  const size_t point = std::min(digits.find('.'), digits.size());
  text.remove_prefix(std::min(text.find_first_not_of("eE+", digits.size()), text.size()));
  int exponent = 0;
  std::from_chars(text.begin(), text.end(), exponent);
  return static_cast<int64_t>(last) - static_cast<int64_t>(point) + (last < point ? 1 : 0) -
         exponent;
}

bool IsAfterMidnight(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_of(" T"), text.size()));
  return text.substr(0, text.find_first_of("+-")).find_first_of(kNotZero) != kNowhere;
}

bool IsExact(std::string_view text, const Type& type) {
  using enum TypeKind;
  if (type.kind == kDate) return !IsAfterMidnight(text);
  return (type.kind != kInt && type.kind != kLong && type.kind != kDecimal) ||
         PlacesOf(text) <= type.scale;
}

}  // namespace

void CheckIsExact(std::string_view row, std::span<const Field> fields) {
  for (const Field& field : fields) {
    if (IsExact(TakeTextCell(row).value_or(""), field.type)) continue;
    throw Error(ErrorKind::kInput,
                std::format("a value of \"{}\" has more digits than its type holds", field.name),
                "Give it the store's type under `columns`, and round it in the SQL.");
  }
}

}  // namespace headwater
