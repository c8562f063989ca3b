#include "iceberg/value.h"

#include <arrow/array.h>

#include <algorithm>
#include <compare>

#include "base/error.h"
#include "model/columns.h"

namespace headwater::iceberg {
namespace {

constexpr int kMaxDecimalBytes = sizeof(Int128);

template <typename T>
bool NumberLess(std::string_view left, std::string_view right) {
  return std::strong_order(FromBytes<T>(left), FromBytes<T>(right)) < 0;
}

}  // namespace

Value ToValue(const Type& type, const arrow::Array& column, int64_t row) {
  Assert(!type.is_nested(), "only primitives have a single-value form");
  if (column.IsNull(row)) return std::nullopt;
  return ToValue(type, CellBytes(*column.data(), row));
}

std::string ToValue(const Type& type, std::string_view cell) {
  if (type.kind == TypeKind::kDecimal) return EncodeDecimal(FromBytes<Int128>(cell));
  return std::string(cell);
}

std::string EncodeDecimal(Int128 unscaled, int min_bytes) {
  Assert(min_bytes <= kMaxDecimalBytes, "a decimal takes at most 16 bytes");
  std::string bytes(std::max(BytesToHold(unscaled), min_bytes), '\0');
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, unscaled >>= 8) {
    *byte = static_cast<char>(unscaled);
  }
  return bytes;
}

Int128 DecodeDecimal(std::string_view bytes) {
  Assert(!bytes.empty() && bytes.size() <= kMaxDecimalBytes, "a decimal takes 1 to 16 bytes");
  Int128 unscaled = (bytes.front() & 0x80) != 0 ? -1 : 0;
  for (const char byte : bytes) unscaled = (unscaled << 8) | static_cast<uint8_t>(byte);
  return unscaled;
}

int BytesToHold(Int128 number) {
  int bytes = 1;
  for (Int128 rest = number >> 7; rest != 0 && rest != -1; rest >>= 8) ++bytes;
  return bytes;
}

Int128 LargestDecimal(int precision) {
  Int128 limit = 1;
  for (int digit = 0; digit < precision; ++digit) limit *= 10;
  return limit - 1;
}

int DecimalBytes(int precision) { return BytesToHold(LargestDecimal(precision)); }

bool ValueLess(const Type& type, std::string_view left, std::string_view right) {
  switch (type.kind) {
    case TypeKind::kInt:
    case TypeKind::kDate:
      return NumberLess<int32_t>(left, right);
    case TypeKind::kLong:
    case TypeKind::kTime:
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return NumberLess<int64_t>(left, right);
    case TypeKind::kFloat:
      return NumberLess<float>(left, right);
    case TypeKind::kDouble:
      return NumberLess<double>(left, right);
    case TypeKind::kDecimal:
      return DecodeDecimal(left) < DecodeDecimal(right);
    default:
      return left < right;
  }
}

}  // namespace headwater::iceberg
