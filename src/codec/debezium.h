#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"
#include "codec/declaration.h"
#include "codec/json_values.h"
#include "codec/value.h"

namespace headwater::debezium {

// The table that a change is of. Any part may be empty.
struct Origin {
  std::string_view server;
  std::string_view schema;  // Or the database, where that has no schemas.
  std::string_view table;
};

// Where a change lies in its server's log.
struct Place {
  // It never falls from one change to the next of one log. Nothing if the change does not say.
  std::optional<int64_t> position;

  // MySQL's, whose servers each number their own log. Otherwise zero.
  int64_t server_id = 0;

  // Postgres's first transaction after a snapshot may have begun before it, and does not show that.
  bool may_predate_snapshot = false;
};

// How many of a MySQL position's bits lie below the number of its file.
inline constexpr int kBitsInFile = 41;

struct Change {
  enum class Kind { kNothing, kRead, kInsert, kUpdate, kDelete, kTruncate, kNotice };

  Kind kind = Kind::kNothing;  // A notice is a schema change, a heartbeat or the like.
  Value* row = nullptr;        // For a delete, the old one.
  Origin origin;
  Place place;
  std::optional<Timestamp> committed_at;
};

// Reads a message that is an envelope, or a row that was flattened. Throws an input error.
Change ReadChange(Value& message);

// Whether it stands for a value that the log did not have.
bool IsUnavailable(const Value& value);

// Reads what Kafka Connect's JsonConverter writes, with or without schemas.
class JsonReader {
 public:
  // Null for a tombstone. An envelope's `before` is read only if it has no `after`. The values last
  // until the next call. `text` is padded as Messages are. Throws an input error.
  Value* Parse(std::string_view text);

 private:
  Value* ParsePayload(std::string_view text, const Declaration* declared);

  JsonParser parser_;
  Document document_;
  bool is_unwrapped_ = false;  // This message's payload is being read.
  std::map<std::string, Declaration, std::less<>> declarations_;

  // The last message up to its payload. The next most likely begins alike, and that is most of it.
  std::string prefix_;
  const Declaration* declared_ = nullptr;
};

}  // namespace headwater::debezium
