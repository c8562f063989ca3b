#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/units.h"
#include "client/wire_reader.h"

namespace headwater::postgres {

// Postgres counts time from here.
constexpr Timestamp kPostgresEpoch = std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);

// One value as the server sent it. The kinds are pgoutput's own letters.
struct Cell {
  enum class Kind : char { kNull = 'n', kUnchanged = 'u', kText = 't', kBinary = 'b' };

  Kind kind = Kind::kNull;
  std::string_view bytes;

  bool has_value() const { return kind == Kind::kText || kind == Kind::kBinary; }
  bool operator==(const Cell& other) const = default;
};

template <std::integral T>
void AppendInteger(std::string& message, T value) {
  AppendInOrder<std::endian::big>(message, value);
}

using WireReader = BasicWireReader<std::endian::big>;

}  // namespace headwater::postgres
