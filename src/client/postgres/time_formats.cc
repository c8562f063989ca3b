#include <chrono>
#include <limits>

#include "client/postgres/cell_formats.h"

namespace headwater::postgres {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;
constexpr int32_t kDaysFrom1970To2000 = 10'957;

// Postgres counts from 2000, and keeps the ends of the range for the infinities.
template <typename T>
std::optional<T> FromPostgresEpoch(T value, T shift) {
  using Limits = std::numeric_limits<T>;
  if (value == Limits::min() || value > Limits::max() - shift) return std::nullopt;
  return value + shift;
}

template <typename T>
std::optional<T> Narrow(__int128 value) {
  if (value != static_cast<T>(value)) return std::nullopt;
  return static_cast<T>(value);
}

std::optional<int64_t> TimeOfDay(int64_t micros) {
  if (micros < 0 || micros > kMicrosPerDay) ThrowMalformed("time");
  if (micros == kMicrosPerDay) return std::nullopt;
  return micros;
}

bool IsInfinite(std::string_view cell) { return cell == "infinity" || cell == "-infinity"; }

// Reads the parts of DateStyle ISO in turn: "0044-03-15 12:00:00.25+00:53:28 BC".
class IsoText {
 public:
  IsoText(std::string_view text, std::string_view type)
      : rest_(text), type_(type), is_bc_(text.ends_with(" BC")) {
    if (is_bc_) rest_.remove_suffix(3);
  }

  // Since 1970.
  int64_t Days() {
    const int written_year = Digits(4, 7);
    Expect('-');
    const std::chrono::month month(Digits(2, 2));
    Expect('-');
    const std::chrono::day day(Digits(2, 2));

    // std::chrono's years end at 32767, but the calendar repeats every 400.
    constexpr int64_t kDaysPer400Years = 146'097;
    const int year = is_bc_ ? 1 - written_year : written_year;
    const auto date = std::chrono::year(year % 400) / month / day;
    if (!date.ok()) ThrowMalformed(type_);
    return std::chrono::sys_days(date).time_since_epoch().count() + year / 400 * kDaysPer400Years;
  }

  // Since midnight.
  int64_t Micros() {
    int64_t seconds = Digits(2, 2);
    for (int part = 0; part < 2; ++part) {
      Expect(':');
      seconds = seconds * 60 + Digits(2, 2);
    }
    int64_t fraction = 0;
    if (Skip('.')) {
      const size_t before = rest_.size();
      fraction = Digits(1, 6);
      for (size_t digits = before - rest_.size(); digits < 6; ++digits) fraction *= 10;
    }
    return seconds * kMicrosPerSecond + fraction;
  }

  // Zero if no zone follows.
  int64_t MicrosEastOfUtc() {
    const bool is_west = Skip('-');
    if (!is_west && !Skip('+')) return 0;
    int64_t seconds = Digits(2, 2) * 3600;
    if (Skip(':')) seconds += Digits(2, 2) * 60;
    if (Skip(':')) seconds += Digits(2, 2);
    return (is_west ? -seconds : seconds) * kMicrosPerSecond;
  }

  void Expect(char c) {
    if (!Skip(c)) ThrowMalformed(type_);
  }

  void ExpectEnd() const {
    if (!rest_.empty()) ThrowMalformed(type_);
  }

 private:
  bool Skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int Digits(size_t fewest, size_t most) {
    int value = 0;
    size_t count = 0;
    for (; count < most && count < rest_.size(); ++count) {
      if (rest_[count] < '0' || rest_[count] > '9') break;
      value = value * 10 + (rest_[count] - '0');
    }
    if (count < fewest) ThrowMalformed(type_);
    rest_.remove_prefix(count);
    return value;
  }

  std::string_view rest_;
  std::string_view type_;
  bool is_bc_;
};

}  // namespace

std::optional<int32_t> DateFormat::Binary(std::string_view cell) {
  return FromPostgresEpoch(LoadCell<int32_t>(cell, "date"), kDaysFrom1970To2000);
}

std::optional<int32_t> DateFormat::Text(std::string_view cell) {
  if (IsInfinite(cell)) return std::nullopt;
  IsoText text(cell, "date");
  const int64_t days = text.Days();
  text.ExpectEnd();
  return Narrow<int32_t>(days);
}

std::optional<int64_t> TimeFormat::Binary(std::string_view cell) {
  return TimeOfDay(LoadCell<int64_t>(cell, "time"));
}

std::optional<int64_t> TimeFormat::Text(std::string_view cell) {
  IsoText text(cell, "time");
  const int64_t micros = text.Micros();
  text.ExpectEnd();
  return TimeOfDay(micros);
}

std::optional<int64_t> TimestampFormat::Binary(std::string_view cell) {
  return FromPostgresEpoch(LoadCell<int64_t>(cell, "timestamp"),
                           kDaysFrom1970To2000 * kMicrosPerDay);
}

std::optional<int64_t> TimestampFormat::Text(std::string_view cell) {
  if (IsInfinite(cell)) return std::nullopt;
  IsoText text(cell, "timestamp");
  __int128 micros = static_cast<__int128>(text.Days()) * kMicrosPerDay;
  text.Expect(' ');
  micros += text.Micros();
  micros -= text.MicrosEastOfUtc();
  text.ExpectEnd();
  return Narrow<int64_t>(micros);
}

}  // namespace headwater::postgres
