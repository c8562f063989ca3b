#include "app/cell_text.h"

#include <arrow/api.h>

#include <charconv>
#include <chrono>
#include <cmath>
#include <format>
#include <iterator>
#include <limits>
#include <utility>

#include "base/arrow_status.h"

#include "codec/value.h"

namespace headwater::app {
namespace {

constexpr int64_t kSecondsPerDay = 86'400;
constexpr int64_t kNanosPerSecond = 1'000'000'000;

struct Cell {
  std::string text;
  bool is_json = false;  // Otherwise JSON needs it quoted.
};

template <typename T>
const T& As(const arrow::Array& column) {
  return static_cast<const T&>(column);
}

template <typename T>
T ValueAt(const arrow::Array& column, int64_t row) {
  return column.data()->GetValues<T>(1)[row];
}

template <typename T>
Cell Number(const arrow::Array& column, int64_t row) {
  const T value = ValueAt<T>(column, row);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return {"NaN"};
    if (std::isinf(value)) return {value < 0 ? "-Infinity" : "Infinity"};
  }
  char digits[32];
  return {{digits, std::to_chars(digits, std::end(digits), value).ptr}, true};
}

// Arrow's own text has an exponent for small values.
std::string DecimalText(const arrow::Decimal128Array& column, int64_t row) {
  std::string text = arrow::Decimal128(column.GetValue(row)).ToIntegerString();
  const int scale = static_cast<const arrow::DecimalType&>(*column.type()).scale();
  if (scale <= 0) return text;
  const int sign = text.starts_with('-') ? 1 : 0;
  text.insert(sign, std::max<int64_t>(0, scale + 1 + sign - std::ssize(text)), '0');
  return text.insert(text.size() - scale, ".");
}

std::string HexText(std::string_view bytes) {
  std::string text = "\\x";
  for (const unsigned char byte : bytes) {
    text += "0123456789abcdef"[byte >> 4];
    text += "0123456789abcdef"[byte & 15];
  }
  return text;
}

// Rounds down, so that the remainder is never negative.
std::pair<int64_t, int64_t> Divide(int64_t value, int64_t divisor) {
  const int64_t rest = value % divisor;
  return {value / divisor - (rest < 0 ? 1 : 0), rest < 0 ? rest + divisor : rest};
}

std::string DateText(int64_t days) {
  // The calendar repeats every 400 years, and std::chrono's years end at 32767.
  const auto [eras, day] = Divide(days, 146'097);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(day))};
  const int64_t year = static_cast<int>(date.year()) + eras * 400;
  return std::format("{}{:04}-{:02}-{:02}", year < 0 ? "-" : "", std::abs(year),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

std::string FractionText(int64_t nanos) {
  if (nanos == 0) return {};
  std::string text = std::format(".{:09}", nanos);
  return text.erase(text.find_last_not_of('0') + 1);
}

std::string TimeText(int64_t ticks, int64_t per_second) {
  const auto [seconds, rest] = Divide(ticks, per_second);
  return std::format("{:02}:{:02}:{:02}{}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                     FractionText(rest * (kNanosPerSecond / per_second)));
}

template <typename Type>
int64_t TicksPerSecond(const arrow::Array& column) {
  constexpr int64_t kByUnit[] = {1, 1'000, 1'000'000, kNanosPerSecond};
  return kByUnit[static_cast<const Type&>(*column.type()).unit()];
}

// DuckDB stores infinite dates and timestamps as the largest values.
template <typename T>
std::optional<std::string> InfinityText(T value) {
  if (value == std::numeric_limits<T>::max()) return "infinity";
  if (value == -std::numeric_limits<T>::max()) return "-infinity";
  return std::nullopt;
}

std::string TimestampText(const arrow::Array& column, int64_t row) {
  const auto value = ValueAt<int64_t>(column, row);
  if (auto infinity = InfinityText(value)) return *std::move(infinity);
  const int64_t per_second = TicksPerSecond<arrow::TimestampType>(column);
  const auto [days, ticks] = Divide(value, per_second * kSecondsPerDay);
  const bool zoned = !static_cast<const arrow::TimestampType&>(*column.type()).timezone().empty();
  return DateText(days) + "T" + TimeText(ticks, per_second) + (zoned ? "Z" : "");
}

std::string IntervalText(arrow::MonthDayNanoIntervalType::MonthDayNanos interval) {
  std::string text = "P";
  if (interval.months != 0) text += std::format("{}M", interval.months);
  if (interval.days != 0) text += std::format("{}D", interval.days);
  const int64_t nanos = interval.nanoseconds;
  if (nanos == 0 && text != "P") return text;
  return text + std::format("T{}{}{}S", nanos < 0 ? "-" : "", std::abs(nanos / kNanosPerSecond),
                            FractionText(std::abs(nanos % kNanosPerSecond)));
}

template <typename List>
Cell ListJson(const List& list, int64_t row) {
  std::string json = "[";
  for (int64_t at = 0; at < list.value_length(row); ++at) {
    if (at > 0) json += ',';
    AppendJson(*list.values(), list.value_offset(row) + at, json);
  }
  return {json + "]", true};
}

Cell StructJson(const arrow::StructArray& column, int64_t row) {
  std::string json = "{";
  for (int at = 0; at < column.num_fields(); ++at) {
    if (at > 0) json += ',';
    AppendJsonString(column.type()->field(at)->name(), json);
    json += ':';
    AppendJson(*column.field(at), row, json);
  }
  return {json + "}", true};
}

Cell MapJson(const arrow::MapArray& map, int64_t row) {
  std::string json = "{";
  for (int64_t at = map.value_offset(row); at < map.value_offset(row + 1); ++at) {
    if (json.size() > 1) json += ',';
    AppendJsonString(CellText(*map.keys(), at).value_or(""), json);
    json += ':';
    AppendJson(*map.items(), at, json);
  }
  return {json + "}", true};
}

std::optional<Cell> Render(const arrow::Array& column, int64_t row) {
  using Id = arrow::Type;
  if (column.IsNull(row)) return std::nullopt;
  switch (column.type_id()) {
    case Id::BOOL:
      return Cell{As<arrow::BooleanArray>(column).Value(row) ? "true" : "false", true};
    case Id::INT32:
      return Number<int32_t>(column, row);
    case Id::INT64:
      return Number<int64_t>(column, row);
    case Id::FLOAT:
      return Number<float>(column, row);
    case Id::DOUBLE:
      return Number<double>(column, row);
    case Id::DECIMAL128:
      return Cell{DecimalText(As<arrow::Decimal128Array>(column), row), true};
    case Id::STRING:
      return Cell{As<arrow::StringArray>(column).GetString(row)};
    case Id::BINARY:
      return Cell{HexText(As<arrow::BinaryArray>(column).GetView(row))};
    case Id::DATE32: {
      const auto days = ValueAt<int32_t>(column, row);
      return Cell{InfinityText(days).value_or(DateText(days))};
    }
    case Id::TIME64:
      return Cell{TimeText(ValueAt<int64_t>(column, row), TicksPerSecond<arrow::TimeType>(column))};
    case Id::TIMESTAMP:
      return Cell{TimestampText(column, row)};
    case Id::INTERVAL_MONTH_DAY_NANO:
      return Cell{IntervalText(As<arrow::MonthDayNanoIntervalArray>(column).GetValue(row))};
    case Id::LIST:
      return ListJson(As<arrow::ListArray>(column), row);
    case Id::FIXED_SIZE_LIST:
      return ListJson(As<arrow::FixedSizeListArray>(column), row);
    case Id::STRUCT:
      return StructJson(As<arrow::StructArray>(column), row);
    case Id::MAP:
      return MapJson(As<arrow::MapArray>(column), row);
    case Id::DICTIONARY: {
      const auto& codes = As<arrow::DictionaryArray>(column);
      return Render(*codes.dictionary(), codes.GetValueIndex(row));
    }
    case Id::SPARSE_UNION: {
      const auto& choices = As<arrow::SparseUnionArray>(column);
      return Render(*choices.field(choices.child_id(row)), row);
    }
    case Id::EXTENSION:
      return Render(*As<arrow::ExtensionArray>(column).storage(), row);
    default:
      return Cell{Ok(column.GetScalar(row))->ToString(), arrow::is_integer(column.type_id())};
  }
}

}  // namespace

std::optional<std::string> CellText(const arrow::Array& column, int64_t row) {
  std::optional<Cell> cell = Render(column, row);
  return cell ? std::optional(std::move(cell->text)) : std::nullopt;
}

void AppendJson(const arrow::Array& column, int64_t row, std::string& json) {
  const std::optional<Cell> cell = Render(column, row);
  if (!cell) {
    json += "null";
  } else if (cell->is_json) {
    json += cell->text;
  } else {
    AppendJsonString(cell->text, json);
  }
}

}  // namespace headwater::app
