#include "base/units.h"

#include <arrow/util/value_parsing.h>

#include <charconv>
#include <cmath>
#include <format>
#include <initializer_list>
#include <optional>
#include <utility>

#include "base/error.h"

namespace headwater {
namespace {

using Units = std::initializer_list<std::pair<std::string_view, double>>;

std::optional<int64_t> ParseQuantity(std::string_view text, Units units) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  std::string_view unit(rest, text.end());
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  for (const auto& [name, factor] : units) {
    if (name == unit && number >= 0 && number * factor < 1e18) return std::llround(number * factor);
  }
  return std::nullopt;
}

}  // namespace

Duration ParseDuration(std::string_view text) {
  const auto micros =
      ParseQuantity(text, {{"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"h", 3600e6}, {"d", 86400e6}});
  if (!micros) {
    throw Error(ErrorKind::kConfig, std::format("\"{}\" is not a duration", text),
                "Write a number and a unit (ms, s, m, h or d), such as 500ms or 7d.");
  }
  return Duration(*micros);
}

int64_t ParseBytes(std::string_view text) {
  const auto bytes = ParseQuantity(text, {{"B", 1},
                                          {"kB", 1e3},
                                          {"KB", 1e3},
                                          {"MB", 1e6},
                                          {"GB", 1e9},
                                          {"KiB", kKiB},
                                          {"MiB", kMiB},
                                          {"GiB", kGiB}});
  if (!bytes) {
    throw Error(ErrorKind::kConfig, std::format("\"{}\" is not a size", text),
                "Write a number and a unit (B, kB, MB, GB, KiB, MiB or GiB), such as 512MiB.");
  }
  return *bytes;
}

std::optional<Timestamp> ParseTimestamp(std::string_view text, bool* has_zone) {
  // Arrow takes neither more than six digits of a second, nor a year with a sign. The calendar
  // repeats every 400 years.
  constexpr size_t kPoint = 19;
  constexpr size_t kPastMicros = kPoint + 7;
  constexpr int kMaxYear = 290'000;
  std::string plain;
  Duration cycles{};
  if (text.starts_with('+') || text.starts_with('-')) {
    int year = 0;
    const auto [end, failure] = std::from_chars(text.begin() + (text[0] == '+'), text.end(), year);
    if (failure != std::errc() || year < -kMaxYear || year > kMaxYear) return std::nullopt;
    text = plain = std::format("{}{}", 2000 + year % 400, std::string_view(end, text.end()));
    cycles = std::chrono::days(146'097) * (year / 400 - 5);
  }
  if (text.size() > kPastMicros && text[kPoint] == '.') {
    const size_t end = std::min(text.find_first_not_of("0123456789", kPoint + 1), text.size());
    if (end > kPastMicros)
      text = plain = std::string(text.substr(0, kPastMicros)).append(text.substr(end));
  }
  int64_t micros = 0;
  if (!arrow::internal::ParseTimestampISO8601(text.data(), text.size(), arrow::TimeUnit::MICRO,
                                              &micros, has_zone))
    return std::nullopt;
  return Timestamp(Duration(micros) + cycles);
}

std::string FormatDuration(Duration duration) {
  const int64_t ms = duration.count() / 1000;
  const int64_t s = ms / 1000;
  if (s < 1) return std::format("{}ms", ms);
  if (s < 60) return std::format("{}.{}s", s, ms % 1000 / 100);
  if (s < 3600) return std::format("{}m{:02}s", s / 60, s % 60);
  if (s < 86400) return std::format("{}h{:02}m", s / 3600, s / 60 % 60);
  return std::format("{}d{:02}h", s / 86400, s / 3600 % 24);
}

std::string FormatBytes(int64_t bytes) {
  for (const auto& [size, unit] : {std::pair{kGiB, "GiB"}, {kMiB, "MiB"}, {kKiB, "KiB"}}) {
    if (bytes >= size)
      return std::format("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(size), unit);
  }
  return std::format("{} B", bytes);
}

std::string FormatCount(int64_t count) {
  std::string text = std::to_string(count);
  for (auto at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string FormatTimestamp(Timestamp time) { return std::format("{:%FT%T}Z", time); }

}  // namespace headwater
