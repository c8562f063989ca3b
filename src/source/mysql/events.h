#pragma once

#include <cstdint>
#include <string_view>

#include "source/mysql/cursor.h"
#include "source/mysql/sql_words.h"

// The binlog's events, but for those of rows. Whatever is malformed throws an input error.
namespace headwater::mysql {

enum class EventType : uint8_t {
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntVariable = 5,
  kAppendBlock = 9,
  kDeleteFile = 11,
  kRandomSeed = 13,
  kUserVariable = 14,
  kFormatDescription = 15,
  kCommit = 16,
  kBeginLoad = 17,
  kExecuteLoad = 18,
  kTableMap = 19,
  kIncident = 26,
  kHeartbeat = 27,
  kIgnorable = 28,
  kRowsQuery = 29,
  kWriteRows = 30,
  kUpdateRows = 31,
  kDeleteRows = 32,
  kGtid = 33,
  kAnonymousGtid = 34,
  kPreviousGtids = 35,
  kTransactionContext = 36,
  kViewChange = 37,
  kXaPrepare = 38,
  kPartialUpdateRows = 39,
  kPayload = 40,
  kHeartbeatV2 = 41,
  kTaggedGtid = 42,
};

struct Event {
  static constexpr size_t kHeaderSize = 19;

  uint32_t seconds = 0;
  EventType type{};
  uint32_t size = 0;
  uint32_t end = 0;  // In its file, as far as 32 bits go. Zero for one that the server made up.
  uint16_t flags = 0;
  std::string_view body;  // All that follows the header.

  static Event Parse(std::string_view bytes);
  bool may_be_ignored() const { return (flags & 0x80) != 0; }
};

// The first event of each transaction.
struct GtidEvent {
  Gtid gtid;
  Timestamp committed_at;  // Where it began, so every server has the same.
  uint64_t length = 0;     // Of the transaction in the file, or zero.

  static GtidEvent Parse(const Event& event);
};

struct QueryEvent {
  std::string_view schema;
  std::string_view sql;
  SqlMode mode;
  int collation = 0;  // That of the client's character set, or zero.

  static QueryEvent Parse(const Event& event);
};

// A transaction's events, compressed.
struct PayloadEvent {
  std::string_view bytes;
  bool is_compressed = true;
  uint64_t plain_size = 0;

  static PayloadEvent Parse(const Event& event);
};

}  // namespace headwater::mysql
