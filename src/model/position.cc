#include "model/position.h"

#include <charconv>
#include <format>

#include "base/error.h"

namespace headwater {

std::string ToString(const LogPosition& position) {
  const std::string_view bookmark = position.bookmark();
  return bookmark.empty() ? Serialize(position)
                          : std::string(bookmark.substr(0, bookmark.find('\n')));
}

std::string Serialize(const LogPosition& position) {
  return std::format("{:X}/{:X}{}{}", position.offset() >> 32, position.offset() & 0xffff'ffff,
                     position.bookmark().empty() ? "" : " ", position.bookmark());
}

LogPosition ParseLogPosition(std::string_view text) {
  uint32_t high = 0;
  uint32_t low = 0;
  const char* const end = text.end();
  const auto slash = std::from_chars(text.begin(), end, high, 16);
  if (slash.ec == std::errc() && slash.ptr != end && *slash.ptr == '/') {
    const auto rest = std::from_chars(slash.ptr + 1, end, low, 16);
    const uint64_t offset = uint64_t{high} << 32 | low;
    if (rest.ec == std::errc() && rest.ptr == end) return LogPosition(offset);
    if (rest.ec == std::errc() && *rest.ptr == ' ' && rest.ptr + 1 != end)
      return {offset, std::string(rest.ptr + 1, end)};
  }
  throw Error(ErrorKind::kInput, std::format("\"{}\" is not a log position", text));
}

}  // namespace headwater
