#include <algorithm>
#include <array>
#include <charconv>

#include "client/postgres/cell_formats.h"

namespace headwater::postgres {
namespace {

constexpr auto kPowersOfTen = [] {
  std::array<__int128, 39> powers{1};
  for (size_t at = 1; at < powers.size(); ++at) powers[at] = powers[at - 1] * 10;
  return powers;
}();

[[noreturn]] void ThrowMisfit() { ThrowMalformed("numeric of the column's precision and scale"); }

// A numeric in binary: groups of four decimal digits, of which the first counts 10000^weight.
// Groups of zeros at either end are not sent.
class BinaryNumeric {
 public:
  explicit BinaryNumeric(std::string_view cell) : cell_(cell) {
    if (cell.size() < kHeaderBytes || cell.size() != kHeaderBytes + 2 * size_t{Word(0)}) {
      ThrowMalformed("numeric");
    }
  }

  int groups() const { return Word(0); }
  int weight() const { return static_cast<int16_t>(Word(1)); }
  bool is_negative() const { return Word(2) == kNegative; }
  bool is_finite() const { return Word(2) == kPositive || is_negative(); }
  int display_scale() const { return Word(3); }

  int Group(int index) const {
    if (index < 0 || index >= groups()) return 0;
    const int group = Word(4 + index);
    if (group > 9999) ThrowMalformed("numeric");
    return group;
  }

  // The text of a value that is not finite.
  std::string_view Name() const {
    switch (Word(2)) {
      case 0xC000:
        return "NaN";
      case 0xD000:
        return "Infinity";
      case 0xF000:
        return "-Infinity";
      default:
        ThrowMalformed("numeric");
    }
  }

 private:
  static constexpr size_t kHeaderBytes = 8;
  static constexpr uint16_t kPositive = 0;
  static constexpr uint16_t kNegative = 0x4000;

  uint16_t Word(int index) const { return LoadBigEndian<uint16_t>(cell_.data() + 2 * index); }

  std::string_view cell_;
};

char* PrintGroup(int group, char* out) {
  for (const int unit : {1000, 100, 10, 1}) *out++ = static_cast<char>('0' + group / unit % 10);
  return out;
}

}  // namespace

std::optional<__int128> DecimalFormat::Binary(std::string_view cell) const {
  const BinaryNumeric number(cell);
  if (!number.is_finite()) return Text(number.Name());
  const int last = number.groups() - 1;
  if (last < 0) return 0;

  // Once both ends are known to fit, nothing below can overflow.
  const int first_digits = precision - scale - 4 * number.weight();
  const int last_exponent = 4 * (number.weight() - last) + scale;
  if (first_digits <= 0 || last_exponent <= -4 ||
      number.Group(0) >= kPowersOfTen[std::min(first_digits, 4)]) {
    ThrowMisfit();
  }

  __int128 value = 0;
  for (int index = 0; index < last; ++index) value = value * 10000 + number.Group(index);
  if (last_exponent >= 0) {
    value = (value * 10000 + number.Group(last)) * kPowersOfTen[last_exponent];
  } else {
    const auto padding = static_cast<int>(kPowersOfTen[-last_exponent]);
    if (number.Group(last) % padding != 0) ThrowMisfit();
    value = value * kPowersOfTen[4 + last_exponent] + number.Group(last) / padding;
  }
  return number.is_negative() ? -value : value;
}

std::optional<__int128> DecimalFormat::Text(std::string_view cell) const {
  if (cell == "NaN" || cell == "Infinity" || cell == "-Infinity") return std::nullopt;
  const bool is_negative = cell.starts_with('-');
  if (is_negative) cell.remove_prefix(1);
  const size_t point = std::min(cell.find('.'), cell.size());
  std::string_view whole = cell.substr(0, point);
  const std::string_view fraction = cell.substr(std::min(point + 1, cell.size()));
  if (whole.empty()) ThrowMalformed("numeric");
  if (whole == "0") whole = {};
  if (std::ssize(whole) > precision - scale || std::ssize(fraction) > scale) ThrowMisfit();

  __int128 value = 0;
  for (const std::string_view digits : {whole, fraction}) {
    for (const char digit : digits) {
      if (digit < '0' || digit > '9') ThrowMalformed("numeric");
      value = value * 10 + (digit - '0');
    }
  }
  value *= kPowersOfTen[scale - fraction.size()];
  return is_negative ? -value : value;
}

void NumericTextFormat::Binary(std::string_view cell, CellBuffer& out) {
  const BinaryNumeric number(cell);
  if (!number.is_finite()) return Text(number.Name(), out);
  const int weight = number.weight();
  const int scale = number.display_scale();

  // The last group of the fraction is printed whole and then cut.
  char* const start = out.Reserve(1 + 4 * (std::max(weight, 0) + 1) + 1 + scale + 3);
  char* end = start;
  if (number.is_negative()) *end++ = '-';
  end = std::to_chars(end, end + 4, weight < 0 ? 0 : number.Group(0)).ptr;
  for (int index = 1; index <= weight; ++index) end = PrintGroup(number.Group(index), end);
  if (scale > 0) {
    *end++ = '.';
    for (int printed = 0; printed < scale; printed += 4) {
      PrintGroup(number.Group(weight + 1 + printed / 4), end + printed);
    }
    end += scale;
  }
  out.Advance(end - start);
}

}  // namespace headwater::postgres
