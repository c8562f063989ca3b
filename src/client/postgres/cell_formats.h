#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string_view>

#include "model/cell_buffer.h"

// How single values look on Postgres's wire, in binary and in text.
//
// A format of fixed width returns the value as Arrow stores it, or nothing if the lake's type
// cannot hold it. A format of varying width appends to a buffer. Both throw an input error for a
// malformed cell, and then have appended nothing.
namespace headwater::postgres {

[[noreturn]] void ThrowMalformed(std::string_view type);

// The big-endian integer that `bytes` starts with.
template <typename T>
T LoadBigEndian(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return std::byteswap(value);
}

// The big-endian integer that is the whole cell.
template <typename T>
T LoadCell(std::string_view cell, std::string_view type) {
  if (cell.size() != sizeof(T)) [[unlikely]] {
    ThrowMalformed(type);
  }
  return LoadBigEndian<T>(cell.data());
}

struct BooleanFormat {
  using Value = bool;
  static std::optional<bool> Binary(std::string_view cell) {
    return LoadCell<uint8_t>(cell, "boolean") != 0;
  }
  static std::optional<bool> Text(std::string_view cell);
};

template <typename Wire, typename Stored>
struct IntegerFormat {
  using Value = Stored;
  static std::optional<Value> Binary(std::string_view cell) {
    return LoadCell<Wire>(cell, "integer");
  }
  static std::optional<Value> Text(std::string_view cell);
};

// Every NaN becomes the same one, since its text has neither sign nor payload.
template <typename Bits, typename Stored>
struct FloatFormat {
  using Value = Stored;
  static std::optional<Value> Binary(std::string_view cell) {
    const auto value = std::bit_cast<Value>(LoadCell<Bits>(cell, "floating-point number"));
    return std::isnan(value) ? std::numeric_limits<Value>::quiet_NaN() : value;
  }
  static std::optional<Value> Text(std::string_view cell);
};

struct UuidFormat {
  using Value = std::array<char, 16>;
  static std::optional<Value> Binary(std::string_view cell) {
    Value value;
    if (cell.size() != value.size()) ThrowMalformed("uuid");
    std::memcpy(value.data(), cell.data(), value.size());
    return value;
  }
  static std::optional<Value> Text(std::string_view cell);
};

// A numeric as the unscaled integer of decimal(precision, scale).
struct DecimalFormat {
  using Value = __int128;
  std::optional<Value> Binary(std::string_view cell) const;
  std::optional<Value> Text(std::string_view cell) const;

  int precision = 0;
  int scale = 0;
};

struct DateFormat {
  using Value = int32_t;
  static std::optional<Value> Binary(std::string_view cell);
  static std::optional<Value> Text(std::string_view cell);
};

struct TimeFormat {
  using Value = int64_t;
  static std::optional<Value> Binary(std::string_view cell);
  static std::optional<Value> Text(std::string_view cell);
};

// With or without a time zone.
struct TimestampFormat {
  using Value = int64_t;
  static std::optional<Value> Binary(std::string_view cell);
  static std::optional<Value> Text(std::string_view cell);
};

struct StringFormat {
  static void Binary(std::string_view cell, CellBuffer& out) { Text(cell, out); }
  static void Text(std::string_view cell, CellBuffer& out) { out.AppendBytes(cell); }
};

struct JsonbFormat {
  static void Binary(std::string_view cell, CellBuffer& out) {
    constexpr char kVersion = 1;
    if (!cell.starts_with(kVersion)) ThrowMalformed("jsonb");
    Text(cell.substr(1), out);
  }
  static void Text(std::string_view cell, CellBuffer& out) { StringFormat::Text(cell, out); }
};

struct ByteaFormat {
  static void Binary(std::string_view cell, CellBuffer& out) { StringFormat::Text(cell, out); }
  static void Text(std::string_view cell, CellBuffer& out);
};

// A numeric as the text that Postgres prints for it.
struct NumericTextFormat {
  static void Binary(std::string_view cell, CellBuffer& out);
  static void Text(std::string_view cell, CellBuffer& out) { StringFormat::Text(cell, out); }
};

}  // namespace headwater::postgres
