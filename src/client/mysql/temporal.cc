#include "client/mysql/temporal.h"

#include <array>
#include <chrono>
#include <format>

#include "base/error.h"
#include "client/mysql/wire.h"

namespace headwater::mysql {
namespace {

namespace chrono = std::chrono;

constexpr int kMaxScale = 6;
constexpr int kFractionBits = 24;
constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;
constexpr std::array<int64_t, kMaxScale + 1> kMicrosPerDigit = {1'000'000, 100'000, 10'000, 1000,
                                                                100,       10,      1};

[[noreturn]] void ThrowMalformed() {
  throw Error(ErrorKind::kInput, "a date or a time is malformed");
}

Temporal FromEpoch(uint64_t seconds, uint32_t micros) {
  if (seconds == 0) return {.micros = micros};
  const chrono::sys_seconds time{chrono::seconds(seconds)};
  const chrono::year_month_day date(chrono::floor<chrono::days>(time));
  const auto of_day = static_cast<uint32_t>(seconds % 86'400);
  return {.year = static_cast<uint32_t>(static_cast<int>(date.year())),
          .month = static_cast<unsigned>(date.month()),
          .day = static_cast<unsigned>(date.day()),
          .hour = of_day / 3600,
          .minute = of_day / 60 % 60,
          .second = of_day % 60,
          .micros = micros};
}

// Takes so many digits off the text, and the one character after them.
[[gnu::always_inline]] inline uint32_t TakeNumber(std::string_view& text, size_t digits) {
  if (digits > text.size() || digits > kMaxScale) ThrowMalformed();
  uint32_t value = 0;
  for (size_t at = 0; at < digits; ++at) {
    if (text[at] < '0' || text[at] > '9') ThrowMalformed();
    value = value * 10 + (text[at] - '0');
  }
  text.remove_prefix(std::min(digits + 1, text.size()));
  return value;
}

}  // namespace

// But for a DATE, each is one big-endian number: whole seconds, then two digits in each byte.
Temporal Temporal::FromStored(Family family, std::string_view bytes, int scale) {
  if (family == Family::kDate) {
    const auto date = static_cast<uint32_t>(LittleEndian(bytes));
    return {.year = date >> 9, .month = date >> 5 & 15, .day = date & 31};
  }
  const int fraction_bytes = (scale + 1) / 2;
  const int whole_bytes = family == Family::kDatetime ? 5 : family == Family::kTime ? 3 : 4;
  if (scale > kMaxScale || std::ssize(bytes) != whole_bytes + fraction_bytes) ThrowMalformed();
  uint64_t magnitude = BigEndian(bytes);
  const uint64_t zero = family == Family::kTimestamp ? 0 : uint64_t{1} << (8 * bytes.size() - 1);
  const bool negative = magnitude < zero;
  magnitude = negative ? zero - magnitude : magnitude - zero;
  const uint64_t whole = magnitude >> (8 * fraction_bytes);
  const uint64_t micros =
      (magnitude - (whole << (8 * fraction_bytes))) * kMicrosPerDigit[2 * fraction_bytes];
  if (micros >= kMicrosPerSecond || (negative && family != Family::kTime)) ThrowMalformed();
  if (family == Family::kTimestamp) return FromEpoch(whole, micros);
  const auto packed = static_cast<int64_t>(whole << kFractionBits | micros);
  return FromPacked(family, negative ? -packed : packed);
}

Temporal Temporal::FromPacked(Family family, int64_t packed) {
  const uint64_t magnitude = packed < 0 ? 0 - static_cast<uint64_t>(packed) : packed;
  const auto bits = [&](int from, int count) {
    return static_cast<uint32_t>(magnitude >> from & ((uint64_t{1} << count) - 1));
  };
  Temporal value{.negative = packed < 0,
                 .hour = bits(36, family == Family::kTime ? 10 : 5),
                 .minute = bits(30, 6),
                 .second = bits(24, 6),
                 .micros = bits(0, kFractionBits)};
  if (family == Family::kTime) return value;
  value.day = bits(41, 5);
  value.month = bits(46, 17) % 13;
  value.year = bits(46, 17) / 13;
  return value;
}

Temporal Temporal::Parse(Family family, std::string_view text) {
  Temporal value{.negative = family == Family::kTime && text.starts_with('-')};
  text.remove_prefix(value.negative ? 1 : 0);
  if (family != Family::kTime) {
    value.year = TakeNumber(text, 4);
    value.month = TakeNumber(text, 2);
    value.day = TakeNumber(text, 2);
  }
  if (family != Family::kDate) {
    value.hour = TakeNumber(text, family == Family::kTime ? text.find(':') : 2);
    value.minute = TakeNumber(text, 2);
    value.second = TakeNumber(text, 2);
  }
  const size_t scale = text.size();
  value.micros = TakeNumber(text, scale);
  value.micros *= kMicrosPerDigit[scale];
  return value;
}

void Temporal::Print(Family family, int scale, std::string& out) const {
  const auto to = std::back_inserter(out);
  if (family != Family::kTime) std::format_to(to, "{:04}-{:02}-{:02}", year, month, day);
  if (family == Family::kDate) return;
  std::format_to(to, "{}{:02}:{:02}:{:02}",
                 family != Family::kTime ? " "
                 : negative              ? "-"
                                         : "",
                 hour, minute, second);
  if (scale > 0) std::format_to(to, ".{:0{}}", micros / kMicrosPerDigit[scale], scale);
}

std::optional<int32_t> Temporal::Days() const {
  const chrono::year_month_day date{chrono::year(static_cast<int>(year)), chrono::month(month),
                                    chrono::day(day)};
  if (!date.ok()) return std::nullopt;
  return chrono::sys_days(date).time_since_epoch().count();
}

std::optional<int64_t> Temporal::Micros() const {
  return Days().transform([&](int32_t days) { return days * kMicrosPerDay + SignedMicros(); });
}

int64_t Temporal::SignedMicros() const {
  const int64_t magnitude =
      ((int64_t{hour} * 60 + minute) * 60 + second) * kMicrosPerSecond + micros;
  return negative ? -magnitude : magnitude;
}

}  // namespace headwater::mysql
