#include "model/cell_text.h"

#include <arrow/api.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <format>
#include <iterator>
#include <limits>

#include "base/error.h"
#include "model/columns.h"
#include "model/table_name.h"

namespace headwater {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

template <typename T>
T ValueAt(const arrow::Array& column, int64_t row) {
  return column.data()->GetValues<T>(1)[row];
}

// The fewest digits that read back exactly, with an exponent where %g would use one.
template <typename T>
void AppendFloat(T value, std::string& out) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : (value < 0 ? "-Infinity" : "Infinity");
    return;
  }
  const T size = std::abs(value);
  const bool is_plain = size == 0 || (size >= static_cast<T>(1e-4) &&
                                      size < std::pow(10.0, std::numeric_limits<T>::digits10));
  std::array<char, 32> text;
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  out.append(text.begin(), std::to_chars(text.begin(), text.end(), value, format).ptr);
}

void AppendDecimal(const arrow::Decimal128Array& column, int64_t row, std::string& out) {
  const size_t scale = static_cast<const arrow::DecimalType&>(*column.type()).scale();
  const arrow::Decimal128 value(column.GetValue(row));
  if (value.IsNegative()) out += '-';
  std::format_to(std::back_inserter(out), "{:0>{}}",
                 arrow::Decimal128(arrow::Decimal128::Abs(value)).ToIntegerString(), scale + 1);
  if (scale > 0) out.insert(out.size() - scale, ".");
}

// Returns what must end the whole value: " BC" or nothing.
std::string_view AppendDate(int64_t days, std::string& out) {
  // std::chrono's years end at 32767, but the calendar repeats every 400.
  constexpr int64_t kDaysPer400Years = 146'097;
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(days % kDaysPer400Years)));
  const int64_t year = static_cast<int>(date.year()) + days / kDaysPer400Years * 400;
  std::format_to(std::back_inserter(out), "{:04}-{:02}-{:02}", year > 0 ? year : 1 - year,
                 static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  return year > 0 ? "" : " BC";
}

void AppendTime(int64_t micros, std::string& out) {
  const int64_t seconds = micros / kMicrosPerSecond;
  std::format_to(std::back_inserter(out), "{:02}:{:02}:{:02}.{:06}", seconds / 3600,
                 seconds / 60 % 60, seconds % 60, micros % kMicrosPerSecond);
  while (out.ends_with('0')) out.pop_back();
  if (out.ends_with('.')) out.pop_back();
}

void AppendTimestamp(const arrow::Array& column, int64_t row, std::string& out) {
  const auto micros = ValueAt<int64_t>(column, row);
  const int64_t time = (micros % kMicrosPerDay + kMicrosPerDay) % kMicrosPerDay;
  const std::string_view era = AppendDate((micros - time) / kMicrosPerDay, out);
  out += ' ';
  AppendTime(time, out);
  if (!static_cast<const arrow::TimestampType&>(*column.type()).timezone().empty()) out += "+00";
  out += era;
}

void AppendUuid(std::string_view bytes, std::string& out) {
  for (const size_t group : {4, 2, 2, 2}) {
    AppendHex(bytes.substr(0, group), out);
    bytes.remove_prefix(group);
    out += '-';
  }
  AppendHex(bytes, out);
}

void AppendList(const arrow::ListArray& column, int64_t row, std::string& out) {
  out += '{';
  std::string text;
  for (int64_t at = column.value_offset(row); at < column.value_offset(row + 1); ++at) {
    if (at > column.value_offset(row)) out += ',';
    if (column.values()->IsNull(at)) {
      out += "NULL";
      continue;
    }
    text.clear();
    AppendCellText(*column.values(), at, text);
    const bool quoted = text.empty() || FoldCase(text) == "null" ||
                        text.find_first_of("{},\"\\ \t\n\r\v\f") != std::string::npos;
    if (quoted) out += '"';
    for (const char c : text) {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
    if (quoted) out += '"';
  }
  out += '}';
}

}  // namespace

void AppendCellText(const arrow::Array& column, int64_t row, std::string& out) {
  switch (column.type_id()) {
    case arrow::Type::BOOL:
      out += static_cast<const arrow::BooleanArray&>(column).Value(row) ? 't' : 'f';
      return;
    case arrow::Type::INT32:
      out += std::to_string(ValueAt<int32_t>(column, row));
      return;
    case arrow::Type::INT64:
      out += std::to_string(ValueAt<int64_t>(column, row));
      return;
    case arrow::Type::FLOAT:
      return AppendFloat(ValueAt<float>(column, row), out);
    case arrow::Type::DOUBLE:
      return AppendFloat(ValueAt<double>(column, row), out);
    case arrow::Type::DECIMAL128:
      return AppendDecimal(static_cast<const arrow::Decimal128Array&>(column), row, out);
    case arrow::Type::DATE32:
      out += AppendDate(ValueAt<int32_t>(column, row), out);
      return;
    case arrow::Type::TIME64:
      return AppendTime(ValueAt<int64_t>(column, row), out);
    case arrow::Type::TIMESTAMP:
      return AppendTimestamp(column, row, out);
    case arrow::Type::FIXED_SIZE_BINARY:
      return AppendUuid(CellBytes(*column.data(), row), out);
    case arrow::Type::BINARY:
      out += "\\x";
      return AppendHex(CellBytes(*column.data(), row), out);
    case arrow::Type::LIST:
      return AppendList(static_cast<const arrow::ListArray&>(column), row, out);
    default:
      Assert(column.type_id() == arrow::Type::STRING, "a column has one of the lake's types");
      out += CellBytes(*column.data(), row);
  }
}

void AppendHex(std::string_view bytes, std::string& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const unsigned char byte : bytes) {
    out += kDigits[byte >> 4];
    out += kDigits[byte & 15];
  }
}

}  // namespace headwater
