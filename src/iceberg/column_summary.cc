#include "iceberg/column_summary.h"

#include <arrow/api.h>
#include <arrow/util/bit_run_reader.h>

#include <cmath>
#include <utility>

#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

constexpr char32_t kMaxCodePoint = 0x10FFFF;
constexpr char32_t kFirstSurrogate = 0xD800;
constexpr char32_t kLastSurrogate = 0xDFFF;

// Calls `visit` with each row that is not null.
template <typename Visit>
void ForEachValue(const arrow::Array& values, Visit visit) {
  arrow::internal::VisitSetBitRunsVoid(values.null_bitmap_data(), values.offset(), values.length(),
                                       [&](int64_t begin, int64_t length) {
                                         for (int64_t row = begin; row < begin + length; ++row)
                                           visit(row);
                                       });
}

struct ExtremeRows {
  int64_t least = 0;
  int64_t greatest = 0;
};

template <typename Get>
ExtremeRows FindExtremes(const arrow::Array& values, Get get) {
  int64_t first = 0;
  while (values.IsNull(first)) ++first;
  ExtremeRows rows{first, first};
  auto least = get(first);
  auto greatest = least;
  ForEachValue(values, [&](int64_t row) {
    const auto value = get(row);
    if (greatest < value) {
      greatest = value;
      rows.greatest = row;
    } else if (value < least) {
      least = value;
      rows.least = row;
    }
  });
  return rows;
}

template <typename T>
auto NumbersOf(const arrow::Array& values) {
  return [numbers = values.data()->GetValues<T>(1)](int64_t row) { return numbers[row]; };
}

template <typename ArrayType>
auto ViewsOf(const arrow::Array& values) {
  return
      [&typed = static_cast<const ArrayType&>(values)](int64_t row) { return typed.GetView(row); };
}

// The values must be of a kind that gets bounds. Some must not be null, and none may be NaN.
ExtremeRows FindExtremes(TypeKind kind, const arrow::Array& values) {
  switch (kind) {
    case TypeKind::kBoolean:
      return FindExtremes(values, ViewsOf<arrow::BooleanArray>(values));
    case TypeKind::kInt:
    case TypeKind::kDate:
      return FindExtremes(values, NumbersOf<int32_t>(values));
    case TypeKind::kLong:
    case TypeKind::kTime:
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return FindExtremes(values, NumbersOf<int64_t>(values));
    case TypeKind::kFloat:
      return FindExtremes(values, NumbersOf<float>(values));
    case TypeKind::kDouble:
      return FindExtremes(values, NumbersOf<double>(values));
    case TypeKind::kDecimal:
      return FindExtremes(values, [&](int64_t row) {
        return arrow::Decimal128(static_cast<const arrow::Decimal128Array&>(values).GetValue(row));
      });
    case TypeKind::kString:
    case TypeKind::kBinary:
      return FindExtremes(values, ViewsOf<arrow::BinaryArray>(values));
    case TypeKind::kUuid:
    case TypeKind::kList:
    case TypeKind::kStruct:
      break;
  }
  std::unreachable();
}

template <typename T>
int64_t CountNans(const arrow::Array& values) {
  const auto get = NumbersOf<T>(values);
  int64_t nans = 0;
  ForEachValue(values, [&](int64_t row) { nans += std::isnan(get(row)); });
  return nans;
}

// Some readers order -0.0 before +0.0 and others hold them equal, so a bound at zero covers both.
void CoverBothZeros(Bounds& bounds) {
  const auto sign_if_zero = [](std::string& number, char sign) {
    if (number.find_first_not_of('\0') >= number.size() - 1 && (number.back() & 0x7F) == 0) {
      number.back() = sign;
    }
  };
  sign_if_zero(bounds.lower, '\x80');
  sign_if_zero(bounds.upper, '\0');
}

bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

// Returns whether anything was cut off.
bool Cut(TypeKind kind, std::string& value, int64_t max_length) {
  int64_t length = 0;
  for (size_t end = 0; end < value.size(); ++end) {
    if (kind == TypeKind::kString && IsContinuation(value[end])) continue;
    if (length++ == max_length) {
      value.resize(end);
      return true;
    }
  }
  return false;
}

char32_t PopCodePoint(std::string& text) {
  char32_t point = 0;
  int tail = 0;
  for (; text.size() > 1 && tail < 3 && IsContinuation(text.back()); text.pop_back()) {
    point |= static_cast<char32_t>(text.back() & 0x3F) << (6 * tail++);
  }
  point |= static_cast<char32_t>(text.back() & (0x7F >> tail)) << (6 * tail);
  text.pop_back();
  return point;
}

void PushCodePoint(std::string& text, char32_t point) {
  int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  const unsigned marker = tail == 0 ? 0 : 0xFF80U >> tail;
  text.push_back(static_cast<char>(marker | point >> (6 * tail)));
  while (tail-- > 0) text.push_back(static_cast<char>(0x80 | (point >> (6 * tail) & 0x3F)));
}

// Makes `prefix` greater than all that begins with it, or returns false if nothing is.
bool Raise(TypeKind kind, std::string& prefix) {
  if (kind == TypeKind::kBinary) {
    while (prefix.ends_with('\xFF')) prefix.pop_back();
    if (prefix.empty()) return false;
    ++prefix.back();
    return true;
  }
  while (!prefix.empty()) {
    const char32_t next = PopCodePoint(prefix) + 1;
    if (next > kMaxCodePoint) continue;
    PushCodePoint(prefix, next == kFirstSurrogate ? kLastSurrogate + 1 : next);
    return true;
  }
  return false;
}

bool IsFloating(TypeKind kind) { return kind == TypeKind::kFloat || kind == TypeKind::kDouble; }

}  // namespace

ColumnSummary::ColumnSummary(Type type) : type_(std::move(type)) {}

void ColumnSummary::Add(const arrow::Array& values) {
  values_ += values.length();
  nulls_ += values.null_count();
  if (type_.kind == TypeKind::kFloat) nans_ += CountNans<float>(values);
  if (type_.kind == TypeKind::kDouble) nans_ += CountNans<double>(values);
  if (!Boundable() || values.null_count() == values.length()) return;
  const ExtremeRows rows = FindExtremes(type_.kind, values);
  Cover(*ToValue(type_, values, rows.least));
  Cover(*ToValue(type_, values, rows.greatest));
}

void ColumnSummary::Merge(const ColumnSummary& other) {
  values_ += other.values_;
  nulls_ += other.nulls_;
  nans_ += other.nans_;
  if (!other.least_) return;
  Cover(*other.least_);
  Cover(*other.greatest_);
}

void ColumnSummary::Cover(const std::string& value) {
  if (!least_ || ValueLess(type_, value, *least_)) least_ = value;
  if (!greatest_ || ValueLess(type_, *greatest_, value)) greatest_ = value;
}

std::optional<Bounds> ColumnSummary::ToBounds(int64_t max_length) const {
  if (!Boundable() || !least_) return std::nullopt;
  Bounds bounds{.lower = *least_, .upper = *greatest_};
  if (IsFloating(type_.kind)) CoverBothZeros(bounds);
  if (type_.kind == TypeKind::kString || type_.kind == TypeKind::kBinary) {
    bounds.lower_exact = !Cut(type_.kind, bounds.lower, max_length);
    bounds.upper_exact = !Cut(type_.kind, bounds.upper, max_length);
    if (!bounds.upper_exact && !Raise(type_.kind, bounds.upper)) return std::nullopt;
  }
  return bounds;
}

ColumnMetrics ColumnSummary::ToMetrics(int64_t max_bound_length) const {
  ColumnMetrics metrics{.values = values_, .nulls = nulls_};
  if (IsFloating(type_.kind)) metrics.nans = nans_;
  if (std::optional<Bounds> bounds = ToBounds(max_bound_length)) {
    metrics.lower = std::move(bounds->lower);
    metrics.upper = std::move(bounds->upper);
  }
  return metrics;
}

}  // namespace headwater::iceberg
