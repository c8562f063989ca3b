#include "codec/inference.h"

#include <arrow/api.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <format>
#include <utility>

#include "model/conversion.h"

namespace headwater {
namespace {

using enum TypeKind;

constexpr size_t kSureDigits = 15;  // That any double keeps.

std::string SignificantDigits(std::string_view number) {
  std::string digits(number.substr(0, number.find_first_of("eE")));
  std::erase(digits, '.');
  digits.erase(0, digits.find_first_not_of('0'));
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

// Whether it is a number as JSON writes one, and one that a double would print back.
bool IsPlainNumber(std::string_view text, bool as_double) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
  if (text.empty() || !is_digit(text[0]) ||
      text.find_first_not_of("0123456789.eE+-") != std::string_view::npos ||
      (text.size() > 1 && text[0] == '0' && is_digit(text[1]))) {
    return false;
  }
  if (!as_double) return true;
  double value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc()) return false;
  const std::string digits = SignificantDigits(text);
  if (std::ranges::all_of(text, is_digit)) return text.size() <= kSureDigits;
  return digits.size() <= kSureDigits ||
         digits == SignificantDigits(std::format("{:.{}e}", value, digits.size() - 1));
}

// One that holds both, if they are of a kind. Otherwise the first, and conversion has the last
// word.
Type Widen(const Type& a, const Type& b) {
  if (a.kind == kDecimal && b.kind == kDecimal) {
    const int scale = std::max(a.scale, b.scale);
    return Type::Decimal(
        std::min(38, std::max(a.precision - a.scale, b.precision - b.scale) + scale), scale);
  }
  const auto is_number = [](const Type& type) { return type.kind >= kInt && type.kind <= kDouble; };
  if (a == b || !is_number(a) || !is_number(b)) return a;
  return {std::max(a.kind, b.kind) == kLong ? kLong : kDouble};
}

bool Holds(const Type& type, const std::shared_ptr<arrow::Array>& column) {
  for (const std::optional<std::string_view> text :
       static_cast<const arrow::StringArray&>(*column)) {
    if (!text) continue;
    if ((type.kind == kLong || type.kind == kDouble) && !IsPlainNumber(*text, type.kind == kDouble))
      return false;
    if (type.kind == kBoolean && text->size() < 4) return false;
  }
  return Convert(column, {kString}, type, /*is_key=*/false) != nullptr;
}

}  // namespace

void Inference::Add(const Field& field, Records::Notation notation,
                    const std::shared_ptr<arrow::Array>& cells) {
  const auto [place, is_new] = places_.emplace(field.name, columns_.size());
  if (is_new)
    columns_.push_back(
        {field.name, {{kLong}, {kDouble}, {kBoolean}, {kDate}, {kTimestamp}, {kTimestampTz}}});
  Column& seen = columns_[place->second];
  if (notation == Records::Notation::kTyped) {
    if (!std::exchange(seen.has_values, true)) seen.candidates = {field.type};
    for (Type& type : seen.candidates) type = Widen(type, field.type);
  } else if (cells->null_count() < cells->length()) {
    seen.has_values = true;
    std::erase_if(seen.candidates, [&](const Type& type) {
      return notation == Records::Notation::kString ||
             !CanConvert({kString}, type, /*is_key=*/false) || !Holds(type, cells);
    });
  }
}

std::vector<Field> Inference::Finish() const {
  std::vector<Field> fields;
  fields.reserve(columns_.size());
  for (const Column& column : columns_) {
    fields.push_back({column.name, column.has_values && !column.candidates.empty()
                                       ? column.candidates.front()
                                       : Type{kString}});
  }
  return fields;
}

}  // namespace headwater
