#include "model/file_cursor.h"

#include <xxhash.h>

#include <string>

namespace headwater {

uint64_t ShareOfIdentity(const Messages& store, const Message& message) {
  const std::string_view bytes = store[message.value].value_or("");
  return XXH3_64bits(bytes.data(), bytes.size()) * (2 * message.offset + 1);
}

Cursor CursorBefore(const Portion& portion, size_t message) {
  Cursor cursor{portion.messages[message].offset, portion.reached.identity};
  if (portion.partition >= 0 || !portion.can_be_resumed) return cursor;
  uint64_t sum = std::stoull(cursor.identity);
  for (const Message& later : portion.messages.subspan(message))
    sum -= ShareOfIdentity(*portion.store, later);
  cursor.identity = std::to_string(sum);
  return cursor;
}

}  // namespace headwater
