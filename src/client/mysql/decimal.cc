#include "client/mysql/decimal.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "base/error.h"

namespace headwater::mysql {
namespace {

constexpr int kGroupDigits = 9;
constexpr int kMaxStoredDigits = 81;
constexpr int kMaxWholeDigits = 38;
constexpr std::array<size_t, kGroupDigits + 1> kGroupBytes = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
constexpr std::array<uint32_t, kGroupDigits + 1> kPowers = {
    1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};

[[noreturn]] void ThrowMalformed() { throw Error(ErrorKind::kInput, "a decimal is malformed"); }

size_t BytesFor(int digits) {
  return digits / kGroupDigits * kGroupBytes.back() + kGroupBytes[digits % kGroupDigits];
}

// Digits are stored in big-endian groups of nine, counted outwards from the point. The first bit is
// set for a positive number, and all bits are inverted for a negative one. Returns whether it is.
bool ForEachGroup(std::string_view bytes, int precision, int scale, const auto& visit) {
  if (bytes.empty() || bytes.size() != StoredDecimalSize(precision, scale)) ThrowMalformed();
  const bool negative = (bytes.front() & 0x80) == 0;
  const uint8_t inversion = negative ? 0xff : 0;
  uint8_t sign_bit = 0x80;
  const auto take = [&](int digits) {
    uint32_t group = 0;
    for (size_t at = 0; at < kGroupBytes[digits]; ++at, sign_bit = 0)
      group = group << 8 | (static_cast<uint8_t>(bytes[at]) ^ inversion ^ sign_bit);
    bytes.remove_prefix(kGroupBytes[digits]);
    if (group >= kPowers[digits]) ThrowMalformed();
    if (digits > 0) visit(group, digits);
  };
  take((precision - scale) % kGroupDigits);
  for (int left = (precision - scale) / kGroupDigits + scale / kGroupDigits; left > 0; --left)
    take(kGroupDigits);
  take(scale % kGroupDigits);
  return negative;
}

}  // namespace

size_t StoredDecimalSize(int precision, int scale) {
  if (scale > precision || precision > kMaxStoredDigits) ThrowMalformed();
  return BytesFor(precision - scale) + BytesFor(scale);
}

__int128 ReadStoredDecimal(std::string_view bytes, int precision, int scale) {
  if (precision > kMaxWholeDigits) ThrowMalformed();
  __int128 value = 0;
  const auto add = [&](uint32_t group, int digits) { value = value * kPowers[digits] + group; };
  return ForEachGroup(bytes, precision, scale, add) ? -value : value;
}

void PrintStoredDecimal(std::string_view bytes, int precision, int scale, std::string& out) {
  std::string all = "0";
  const auto add = [&](uint32_t group, int digits) { all += std::format("{:0{}}", group, digits); };
  if (ForEachGroup(bytes, precision, scale, add)) out += '-';
  const size_t point = all.size() - scale;
  const size_t first = std::min(all.find_first_not_of('0'), point - 1);
  out.append(all, first, point - first);
  if (scale > 0) out += "." + all.substr(point);
}

__int128 ParseDecimal(std::string_view text, int scale) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  const size_t point = text.find('.');
  const size_t fraction = point == std::string_view::npos ? 0 : text.size() - point - 1;
  if (text.empty() || std::cmp_not_equal(fraction, scale)) ThrowMalformed();
  __int128 value = 0;
  int digits = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at == point) continue;
    digits += value != 0 || text[at] != '0' ? 1 : 0;
    if (text[at] < '0' || text[at] > '9' || digits > kMaxWholeDigits) ThrowMalformed();
    value = value * 10 + (text[at] - '0');
  }
  return negative ? -value : value;
}

}  // namespace headwater::mysql
