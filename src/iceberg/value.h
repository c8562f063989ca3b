#pragma once

#include <arrow/type_fwd.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "iceberg/data_file.h"
#include "model/schema.h"

namespace headwater::iceberg {

static_assert(std::endian::native == std::endian::little,
              "numbers in memory are taken for Iceberg's little-endian form");

// The unscaled value of a decimal.
using Int128 = __int128;

// The cell at `row` of a column of ToArrow(type), which must not be a list.
Value ToValue(const Type& type, const arrow::Array& column, int64_t row);

// The same for a cell that is not null, given as CellBytes returns it.
std::string ToValue(const Type& type, std::string_view cell);

// A number as it lies in memory, which is also its single-value form unless it is a decimal.
template <typename T>
std::string ToBytes(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// `bytes` must hold at least sizeof(T).
template <typename T>
T FromBytes(std::string_view bytes) {
  T number;
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

// Big-endian two's complement, in the fewest bytes that hold it but at least `min_bytes`.
std::string EncodeDecimal(Int128 unscaled, int min_bytes = 1);

// Takes 1 to 16 bytes.
Int128 DecodeDecimal(std::string_view bytes);

// The fewest bytes that hold this number in two's complement.
int BytesToHold(Int128 number);

// The highest unscaled value of this precision.
Int128 LargestDecimal(int precision);

// The fewest bytes that hold every decimal of this precision.
int DecimalBytes(int precision);

// Orders two single values of a type, neither of them NaN. -0.0 comes before 0.0.
bool ValueLess(const Type& type, std::string_view left, std::string_view right);

}  // namespace headwater::iceberg
