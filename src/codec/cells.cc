#include "codec/cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/units.h"
#include "codec/declaration.h"
#include "model/conversion.h"
#include "model/table_name.h"

namespace headwater {
namespace {

using Kind = Value::Kind;
using Traits = GrowingColumn::Traits;

constexpr int kMaxDigits = 38;
constexpr size_t kDateLength = 10;
constexpr double kMaxExactDouble = 0x1p53;
constexpr int64_t kMicrosPerDay = Duration(std::chrono::days(1)).count();

template <typename T>
std::optional<T> NumberOf(std::string_view text) {
  T number{};
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string_view Unsigned(std::string_view text) {
  return text.substr(text.starts_with('-') ? 1 : 0);
}

bool IsWhole(std::string_view text) {
  return !Unsigned(text).empty() &&
         Unsigned(text).find_first_not_of("0123456789") == std::string_view::npos;
}

// 007 is a name, unless the user has said otherwise.
bool SpellsANumber(const Value& value, const Traits& column) {
  const std::string_view digits = Unsigned(value.text);
  return value.kind == Kind::kDigits ||
         (value.has_text() &&
          (column.is_pinned || !digits.starts_with('0') || !IsWhole(digits.substr(1, 1))));
}

Type TypeOfDigits(std::string_view text) {
  return IsWhole(text) && Unsigned(text).size() <= kMaxDigits ? Type::Decimal(kMaxDigits, 0)
                                                              : Type{TypeKind::kString};
}

std::optional<int64_t> AsLong(const Value& value, const Traits& column) {
  if (value.kind == Kind::kLong || (value.kind == Kind::kTime && column.is_pinned))
    return value.integer;
  if (value.kind == Kind::kDouble) {
    const double real = value.real();
    if (std::abs(real) < kMaxExactDouble && real == std::trunc(real))
      return static_cast<int64_t>(real);
  }
  return SpellsANumber(value, column) ? NumberOf<int64_t>(value.text) : std::nullopt;
}

template <typename T>
std::optional<T> AsReal(const Value& value, const Traits& column) {
  if (value.kind != Kind::kDouble && (value.kind == Kind::kLong || IsWhole(value.text))) {
    const std::optional<int64_t> whole = AsLong(value, column);
    if (!whole || static_cast<__int128>(static_cast<T>(*whole)) != *whole) return std::nullopt;
    return static_cast<T>(*whole);
  }
  if (value.kind != Kind::kDouble)
    return SpellsANumber(value, column) ? NumberOf<T>(value.text) : std::nullopt;
  const auto real = static_cast<T>(value.real());
  return std::isinf(real) && !std::isinf(value.real()) ? std::nullopt : std::optional(real);
}

bool MayBeBase64(const Value& value, const Spelling& spelling) {
  return spelling.is_debezium && value.kind == Kind::kString && value.declared == nullptr;
}

std::optional<arrow::Decimal128> AsDecimal(const Value& value, const Spelling& spelling,
                                           const GrowingColumn& column) {
  const Type& type = *column.type();
  // A schema that calls a string a whole number says nothing of it, so `decimals` decides.
  const bool is_misdeclared =
      value.kind == Kind::kString && value.declared != nullptr &&
      (value.declared->type.kind == TypeKind::kInt || value.declared->type.kind == TypeKind::kLong);
  if (spelling.base64_decimals.value_or(!is_misdeclared) &&
      (is_misdeclared || MayBeBase64(value, spelling))) {
    if (const std::optional<std::string> bytes = DecodeBase64(value.text)) {
      if (bytes->empty() || (!spelling.base64_decimals && IsWhole(value.text))) return std::nullopt;
      return ParseDecimal(DecimalText(*bytes, type.scale), type);
    }
  }
  if (value.kind == Kind::kLong || value.kind == Kind::kDouble)
    return ParseDecimal(ToText(value), type);
  return SpellsANumber(value, column.traits) ? ParseDecimal(value.text, type) : std::nullopt;
}

std::optional<bool> AsBoolean(const Value& value, const Traits& column) {
  if (value.kind == Kind::kBoolean) return value.integer != 0;
  const std::string text = FoldCase(ToText(value));
  if (text == "true" || (column.is_pinned && text == "1")) return true;
  if (text == "false" || (column.is_pinned && text == "0")) return false;
  return std::nullopt;
}

std::optional<int64_t> AsMicros(const Value& value, const Traits& column) {
  if (column.ticks_per_second == 0) return std::nullopt;
  if (const std::optional<int64_t> ticks = AsLong(value, column))
    return TicksToMicros(*ticks, column.ticks_per_second);
  const double micros = AsReal<double>(value, column).value_or(NAN) *
                        (1e6 / static_cast<double>(column.ticks_per_second));
  return std::abs(micros) < kMaxExactDouble ? std::optional(std::llround(micros)) : std::nullopt;
}

std::optional<int64_t> AsTimestamp(const Value& value, bool with_zone, const Traits& column) {
  if (value.kind == Kind::kTimestamp || value.kind == Kind::kTimestampTz) return value.integer;
  bool has_zone = false;
  const std::optional<Timestamp> time =
      value.has_text() ? ParseTimestamp(value.text, &has_zone) : std::nullopt;
  if (!time) return AsMicros(value, column);
  return has_zone == with_zone ? std::optional(time->time_since_epoch().count()) : std::nullopt;
}

std::optional<int64_t> AsDate(const Value& value, const Spelling& spelling) {
  if (value.kind == Kind::kDate ||
      (value.kind == Kind::kLong && spelling.is_debezium && value.declared == nullptr))
    return value.integer;
  const std::optional<int64_t> micros =
      value.has_text() ? AsTimestamp(value, /*with_zone=*/false, {}) : std::nullopt;
  return micros && *micros % kMicrosPerDay == 0 ? std::optional(*micros / kMicrosPerDay)
                                                : std::nullopt;
}

std::optional<int64_t> AsTime(const Value& value, const Traits& column) {
  std::optional<int64_t> micros =
      value.kind == Kind::kTime ? std::optional(value.integer) : AsMicros(value, column);
  if (!micros && value.has_text()) {
    const std::string text = "1970-01-01T" + std::string(value.text);
    micros = AsTimestamp({.kind = Kind::kText, .text = text}, /*with_zone=*/false, {});
  }
  return micros && *micros >= 0 && *micros < kMicrosPerDay ? micros : std::nullopt;
}

std::optional<int32_t> Narrowed(std::optional<int64_t> number) {
  return number && std::in_range<int32_t>(*number) ? std::optional<int32_t>(*number) : std::nullopt;
}

bool AppendUuid(const Value& value, GrowingColumn& column) {
  std::array<char, 16> bytes{};
  const std::string given =
      value.kind == Kind::kBytes ? std::string(value.text) : ParseUuid(value.text).value_or("");
  if (given.size() != bytes.size()) return false;
  std::ranges::copy(given, bytes.begin());
  column.AppendFixed(bytes);
  return true;
}

bool AppendBinary(const Value& value, const Spelling& spelling, GrowingColumn& column) {
  if (MayBeBase64(value, spelling)) {
    const std::optional<std::string> bytes = DecodeBase64(value.text);
    if (bytes) column.AppendBytes(*bytes);
    return bytes.has_value();
  }
  if (!value.has_text() && value.kind != Kind::kBytes) return false;
  column.AppendBytes(value.text);
  return true;
}

}  // namespace

Type InferType(const Value& value, const Traits& column) {
  using enum TypeKind;
  if (column.is_time) {
    bool has_zone = false;
    if (value.has_text() && ParseTimestamp(value.text, &has_zone))
      return {has_zone ? kTimestampTz : value.text.size() == kDateLength ? kDate : kTimestamp};
    if (AsMicros(value, column)) return {kTimestampTz};
  }
  if (value.kind == Kind::kDigits) return TypeOfDigits(value.text);
  // In the order of Value::Kind.
  constexpr std::array kTypes = {kString,    kBoolean,     kLong,   kDouble, kDecimal,
                                 kString,    kString,      kBinary, kDate,   kTime,
                                 kTimestamp, kTimestampTz, kList,   kStruct};
  return {kTypes.at(std::to_underlying(value.kind))};
}

std::optional<Type> WiderType(const Type& column, const Type& other) {
  using enum TypeKind;
  const auto is_whole = [](const Type& type) { return type.kind == kInt || type.kind == kLong; };
  const auto is_real = [](const Type& type) { return type.kind == kFloat || type.kind == kDouble; };
  const auto whole_digits = [](const Type& type) {
    return type.kind == kInt ? 10 : type.kind == kLong ? 19 : type.precision - type.scale;
  };
  const auto both = [&](const auto& is) {
    return (is_whole(column) || is(column)) && (is_whole(other) || is(other));
  };
  Type wider = column;
  if (both(is_whole)) {
    wider.kind = std::max(column.kind, other.kind);
  } else if (both(is_real)) {
    if (column.kind != other.kind) wider.kind = kDouble;
  } else if (both([](const Type& type) { return type.kind == kDecimal; })) {
    const int scale = std::max(column.scale, other.scale);
    wider = Type::Decimal(
        std::min(std::max(whole_digits(column), whole_digits(other)) + scale, kMaxDigits), scale);
  }
  return wider == column ? std::nullopt : std::optional(wider);
}

std::optional<Type> WiderType(const Type& column, const Value& value) {
  if (value.kind != Kind::kText) return WiderType(column, InferType(value, {}));
  if (!SpellsANumber(value, {}) || !NumberOf<double>(value.text)) return std::nullopt;
  return WiderType(column, NumberOf<int64_t>(value.text) ? Type{TypeKind::kLong}
                           : IsWhole(value.text)         ? TypeOfDigits(value.text)
                                                         : Type{TypeKind::kDouble});
}

bool AppendCell(const Value& value, const Spelling& spelling, GrowingColumn& column) {
  const auto append = [&](const auto& cell) {
    if (cell) column.AppendFixed(*cell);
    return cell.has_value();
  };
  const Traits& traits = column.traits;
  switch (column.type()->kind) {
    case TypeKind::kString:
      if (value.kind == Kind::kBytes && !IsUtf8(value.text)) return false;
      if (value.has_text() || value.kind == Kind::kBytes) {
        column.AppendBytes(value.text);
      } else {
        column.AppendBytes(ToText(value));
      }
      return true;
    case TypeKind::kLong:
      return append(AsLong(value, traits));
    case TypeKind::kInt:
      return append(Narrowed(AsLong(value, traits)));
    case TypeKind::kBoolean:
      return append(AsBoolean(value, traits));
    case TypeKind::kFloat:
      return append(AsReal<float>(value, traits));
    case TypeKind::kDouble:
      return append(AsReal<double>(value, traits));
    case TypeKind::kDecimal:
      return append(AsDecimal(value, spelling, column));
    case TypeKind::kDate:
      return append(Narrowed(AsDate(value, spelling)));
    case TypeKind::kTime:
      return append(AsTime(value, traits));
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return append(AsTimestamp(value, column.type()->kind == TypeKind::kTimestampTz, traits));
    case TypeKind::kUuid:
      return AppendUuid(value, column);
    case TypeKind::kBinary:
      return AppendBinary(value, spelling, column);
    default:
      return false;
  }
}

}  // namespace headwater
