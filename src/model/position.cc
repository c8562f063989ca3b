#include "model/position.h"

#include <charconv>
#include <format>
#include <utility>

#include "base/error.h"

namespace headwater {

std::string ToString(LogPosition position) {
  const uint64_t offset = std::to_underlying(position);
  return std::format("{:X}/{:X}", offset >> 32, offset & 0xffff'ffff);
}

LogPosition ParseLogPosition(std::string_view text) {
  uint32_t high = 0;
  uint32_t low = 0;
  const char* const end = text.end();
  const auto slash = std::from_chars(text.begin(), end, high, 16);
  if (slash.ec == std::errc() && slash.ptr != end && *slash.ptr == '/') {
    const auto rest = std::from_chars(slash.ptr + 1, end, low, 16);
    if (rest.ec == std::errc() && rest.ptr == end) return LogPosition{uint64_t{high} << 32 | low};
  }
  throw Error(ErrorKind::kInput, std::format("\"{}\" is not a log position", text));
}

}  // namespace headwater
