#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "client/mysql/column_type.h"

namespace headwater::mysql {

// A DATE, a DATETIME, a TIMESTAMP in UTC or a TIME, field by field: the server allows dates that no
// calendar has. Reading a malformed one throws an input error.
struct Temporal {
  bool negative = false;
  uint32_t year = 0;
  uint32_t month = 0;
  uint32_t day = 0;
  uint32_t hour = 0;
  uint32_t minute = 0;
  uint32_t second = 0;
  uint32_t micros = 0;

  // As a row stores it, with `scale` digits after the point.
  static Temporal FromStored(Family family, std::string_view bytes, int scale);

  // As the server holds it in memory, and so in JSON.
  static Temporal FromPacked(Family family, int64_t packed);

  // As the server prints it.
  static Temporal Parse(Family family, std::string_view text);
  void Print(Family family, int scale, std::string& out) const;

  // Since 1970. Nothing for a date such as 0000-00-00 or 2026-02-30.
  std::optional<int32_t> Days() const;
  std::optional<int64_t> Micros() const;

  // Of a TIME.
  int64_t SignedMicros() const;
};

}  // namespace headwater::mysql
