#include "client/postgres/cell_formats.h"

#include <charconv>
#include <format>

#include "base/error.h"

namespace headwater::postgres {
namespace {

template <typename T>
T ParseNumber(std::string_view cell, std::string_view type) {
  T value{};
  const auto [rest, error] = std::from_chars(cell.begin(), cell.end(), value);
  if (error != std::errc() || rest != cell.end()) ThrowMalformed(type);
  return value;
}

constexpr uint8_t kNotHex = 0xF0;

constexpr auto kHexValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kNotHex);
  for (uint8_t value = 0; value < 16; ++value) values["0123456789abcdef"[value]] = value;
  return values;
}();

// Writes a byte for each pair of digits, and returns the end of what it wrote.
char* DecodeHex(std::string_view digits, char* out, std::string_view type) {
  uint8_t seen = 0;
  for (size_t at = 0; at + 1 < digits.size(); at += 2) {
    const uint8_t high = kHexValues[static_cast<uint8_t>(digits[at])];
    const uint8_t low = kHexValues[static_cast<uint8_t>(digits[at + 1])];
    seen |= high | low;
    *out++ = static_cast<char>(high << 4 | low);
  }
  if ((seen & kNotHex) != 0 || digits.size() % 2 != 0) ThrowMalformed(type);
  return out;
}

}  // namespace

void ThrowMalformed(std::string_view type) {
  throw Error(ErrorKind::kInput, std::format("the server sent a value that is no valid {}", type),
              "If the column's type was changed, resync the table.");
}

std::optional<bool> BooleanFormat::Text(std::string_view cell) {
  if (cell != "t" && cell != "f") ThrowMalformed("boolean");
  return cell == "t";
}

template <typename Wire, typename Stored>
std::optional<Stored> IntegerFormat<Wire, Stored>::Text(std::string_view cell) {
  return ParseNumber<Wire>(cell, "integer");
}

template struct IntegerFormat<int16_t, int32_t>;
template struct IntegerFormat<int32_t, int32_t>;
template struct IntegerFormat<int64_t, int64_t>;
template struct IntegerFormat<uint32_t, int64_t>;

template <typename Bits, typename Stored>
std::optional<Stored> FloatFormat<Bits, Stored>::Text(std::string_view cell) {
  return ParseNumber<Stored>(cell, "floating-point number");
}

template struct FloatFormat<uint32_t, float>;
template struct FloatFormat<uint64_t, double>;

std::optional<UuidFormat::Value> UuidFormat::Text(std::string_view cell) {
  if (cell.size() != 36) ThrowMalformed("uuid");
  Value value;
  char* out = value.data();
  for (const size_t digits : {8, 4, 4, 4}) {
    if (cell[digits] != '-') ThrowMalformed("uuid");
    out = DecodeHex(cell.substr(0, digits), out, "uuid");
    cell.remove_prefix(digits + 1);
  }
  DecodeHex(cell, out, "uuid");
  return value;
}

void ByteaFormat::Text(std::string_view cell, CellBuffer& out) {
  if (!cell.starts_with("\\x")) ThrowMalformed("bytea");
  cell.remove_prefix(2);
  char* const start = out.Reserve(std::ssize(cell) / 2);
  out.Advance(DecodeHex(cell, start, "bytea") - start);
}

}  // namespace headwater::postgres
