#include "source/mysql/events.h"

#include <algorithm>
#include <bit>

#include "client/mysql/wire.h"

namespace headwater::mysql {
namespace {

constexpr uint64_t kMaxMicros = (uint64_t{1} << 55) - 1;

// In the form of tagged GTIDs, the trailing ones of the first byte count the bytes that follow.
uint64_t TakeVariable(WireReader& reader) {
  const uint8_t first = reader.Byte();
  const int more = std::countr_one(first);
  const uint64_t rest = reader.Unsigned(more);
  return more == 8 ? rest : rest << (7 - more) | first >> (more + 1);
}

// A version, a size and the last field that matters; then fields in order, each after its number.
GtidEvent ParseTagged(WireReader reader) {
  enum Field {
    kFlags,
    kUuid,
    kNumber,
    kTag,
    kLastCommitted,
    kSequence,
    kImmediateTime,
    kOriginalTime,
    kLength
  };
  GtidEvent parsed;
  for (int header = 0; header < 3; ++header) TakeVariable(reader);
  for (uint64_t field = kFlags; field < kLength;) {
    field = TakeVariable(reader);
    if (field == kUuid) {
      for (uint8_t& byte : parsed.gtid.origin.uuid) byte = TakeVariable(reader);
      continue;
    }
    const uint64_t value = TakeVariable(reader);
    if (field == kNumber) parsed.gtid.number = value >> 1;  // It is signed.
    if (field == kTag) parsed.gtid.origin.tag = reader.Bytes(value);
    if (field == kLength) parsed.length = value;
    if ((field == kImmediateTime || field == kOriginalTime))
      parsed.committed_at = Timestamp(Duration(value & kMaxMicros));
  }
  return parsed;
}

GtidEvent ParseUntagged(WireReader reader) {
  constexpr size_t kLogicalClockSize = 17;
  GtidEvent parsed;
  reader.Byte();
  std::ranges::copy(reader.Bytes(parsed.gtid.origin.uuid.size()), parsed.gtid.origin.uuid.begin());
  parsed.gtid.number = reader.Read<uint64_t>();
  if (parsed.gtid.number > INT64_MAX) reader.Fail();
  reader.Bytes(kLogicalClockSize);
  if (reader.rest().empty()) return parsed;
  // The top bit of this server's time says that the first server's follows.
  uint64_t micros = reader.Unsigned(7);
  if (micros > kMaxMicros) micros = reader.Unsigned(7);
  parsed.committed_at = Timestamp(Duration(micros));
  if (!reader.rest().empty()) parsed.length = reader.Packed();
  return parsed;
}

// The variables that we need come first, and an unknown one has no known size.
void ReadVariables(WireReader reader, QueryEvent& query) {
  enum Code { kFlags = 0, kSqlMode = 1, kAutoIncrement = 3, kCharset = 4, kCatalog = 6 };
  constexpr uint64_t kAnsiQuotes = 1 << 2;
  constexpr uint64_t kNoBackslashEscapes = 1 << 20;
  constexpr uint64_t kStrict = 3 << 21;
  constexpr uint64_t kPadsChars = 1U << 31;
  while (!reader.rest().empty()) {
    const uint8_t code = reader.Byte();
    if (code == kSqlMode) {
      const auto mode = reader.Read<uint64_t>();
      query.mode = {(mode & kAnsiQuotes) != 0, (mode & kNoBackslashEscapes) != 0,
                    (mode & kStrict) != 0, (mode & kPadsChars) != 0};
    } else if (code == kFlags || code == kAutoIncrement || code == kCatalog) {
      reader.Bytes(code == kCatalog ? reader.Byte() : 4);
    } else {
      if (code == kCharset) query.collation = reader.Read<uint16_t>();
      return;
    }
  }
}

}  // namespace

Event Event::Parse(std::string_view bytes) {
  WireReader reader(bytes, "an event");
  Event event{.seconds = reader.Read<uint32_t>(), .type = EventType{reader.Byte()}};
  reader.Read<uint32_t>();  // The server's id.
  event.size = reader.Read<uint32_t>();
  event.end = reader.Read<uint32_t>();
  event.flags = reader.Read<uint16_t>();
  event.body = reader.rest();
  return event;
}

GtidEvent GtidEvent::Parse(const Event& event) {
  const WireReader reader(event.body, "a GTID event");
  GtidEvent parsed =
      event.type == EventType::kTaggedGtid ? ParseTagged(reader) : ParseUntagged(reader);
  // One that began on MySQL 5.7 has no such time.
  if (parsed.committed_at == Timestamp())
    parsed.committed_at += std::chrono::seconds(event.seconds);
  return parsed;
}

QueryEvent QueryEvent::Parse(const Event& event) {
  constexpr size_t kLoadHeaderSize = 13;
  constexpr uint16_t kThreadSpecific = 0x4;
  WireReader reader(event.body, "a query event");
  reader.Read<uint64_t>();  // The thread, and how long it took.
  const uint8_t schema_size = reader.Byte();
  reader.Read<uint16_t>();  // Its error.
  const auto variables_size = reader.Read<uint16_t>();
  if (event.type == EventType::kExecuteLoad) reader.Bytes(kLoadHeaderSize);
  QueryEvent query;
  ReadVariables({reader.Bytes(variables_size), "a query event"}, query);
  query.mode.uses_temporary = (event.flags & kThreadSpecific) != 0;
  query.schema = reader.Bytes(schema_size);
  reader.Byte();
  query.sql = reader.rest();
  return query;
}

PayloadEvent PayloadEvent::Parse(const Event& event) {
  enum Field { kEnd, kSize, kCompression, kPlainSize };
  constexpr uint64_t kZstd = 0;
  constexpr uint64_t kNone = 255;
  WireReader reader(event.body, "a compressed transaction");
  PayloadEvent payload;
  uint64_t size = 0;
  for (uint64_t field = reader.Packed(); field != kEnd; field = reader.Packed()) {
    const std::string_view bytes = reader.PackedBytes();
    if (field > kPlainSize) continue;
    const uint64_t value = WireReader(bytes, "a compressed transaction").Packed();
    if (field == kSize) size = value;
    if (field == kPlainSize) payload.plain_size = value;
    if (field == kCompression && value != kZstd && value != kNone) reader.Fail();
    if (field == kCompression) payload.is_compressed = value == kZstd;
  }
  payload.bytes = reader.Bytes(size);
  reader.ExpectEnd();
  return payload;
}

}  // namespace headwater::mysql
