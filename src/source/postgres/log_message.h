#pragma once

#include <string_view>

#include "base/units.h"
#include "model/position.h"

namespace headwater::postgres {

// What reading a slot gives: a message of pgoutput, or else word of how far the server has got.
struct LogMessage {
  std::string_view bytes;  // Valid until the next message is taken. Empty for a position.
  LogPosition position{};  // Every transaction that commits before it has been given.
  Timestamp sent_at;       // By the server's clock. Only a stream tells it, and only with `bytes`.
};

}  // namespace headwater::postgres
