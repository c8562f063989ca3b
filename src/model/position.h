#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headwater {

// A place in one shard's log. A table at a position holds exactly the transactions whose commit
// records start before it.
enum class LogPosition : uint64_t {};

// "16/B374D848", as Postgres prints it.
std::string ToString(LogPosition position);

// Throws an input error.
LogPosition ParseLogPosition(std::string_view text);

}  // namespace headwater
