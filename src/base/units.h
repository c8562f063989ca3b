#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headwater {

using Duration = std::chrono::microseconds;
using Timestamp = std::chrono::sys_time<Duration>;

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;
constexpr int64_t kGiB = 1024 * kMiB;

inline Timestamp Now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

// Since 1970.
inline int64_t ToMillis(Timestamp time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

// "250ms", "1.5s", "10m", "2h", "7d". Throws a config error.
Duration ParseDuration(std::string_view text);

// "512MiB", "1GB", "64kB", "100B". Throws a config error.
int64_t ParseBytes(std::string_view text);

// ISO 8601, to the microsecond. With no zone it is UTC. `has_zone` is told which it was.
std::optional<Timestamp> ParseTimestamp(std::string_view text, bool* has_zone = nullptr);

// For people: "340ms", "2.5s", "3m05s", "2h10m", "3d04h".
std::string FormatDuration(Duration duration);

// For people: "512 B", "1.5 MiB".
std::string FormatBytes(int64_t bytes);

// "1,234,567".
std::string FormatCount(int64_t count);

// "2026-01-31T08:00:00.000000Z".
std::string FormatTimestamp(Timestamp time);

}  // namespace headwater
