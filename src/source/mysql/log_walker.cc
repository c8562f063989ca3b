#include "source/mysql/log_walker.h"

#include <aws/checksums/crc.h>

#include <algorithm>
#include <format>
#include <utility>

#include "client/mysql/wire.h"

namespace headwater::mysql {
namespace {

using Kind = LogWalker::Step::Kind;
using enum EventType;

constexpr size_t kChecksumSize = 4;

void Expect(bool holds, const char* otherwise) {
  if (!holds) [[unlikely]] {
    throw Error(ErrorKind::kInput, otherwise);
  }
}

}  // namespace

std::string LogWalker::Place() const {
  if (start_.stem.empty()) return cursor_.ToString();
  return cursor_.by_gtid()
             ? std::format("{}, after the GTIDs {}", start_.ToString(), cursor_.ToString())
             : start_.ToString();
}

void LogWalker::Put(std::string_view bytes) {
  start_ = end_;
  Event event = Event::Parse(bytes);
  Verify(bytes, event);
  if (event.type == kHeartbeat || event.type == kHeartbeatV2) {
    // It stands for the transactions that the server has left out.
    if (cursor_.by_gtid() && event.type == kHeartbeat) end_.offset = event.end;
    return;
  }
  Advance(event);
  pending_ = event;
}

void LogWalker::Verify(std::string_view bytes, Event& event) {
  Expect(event.size == bytes.size(), "an event is cut off, or its length is wrong");
  const bool describes = event.type == kFormatDescription;
  if (describes) {
    Expect(event.body.size() > kChecksumSize, "a file's first event is malformed");
    has_checksums_ = event.body[event.body.size() - kChecksumSize - 1] != 0;
  }
  if (!has_checksums_) return;
  Expect(event.body.size() >= kChecksumSize, "an event has no checksum");
  const size_t size = bytes.size() - kChecksumSize;
  Expect(aws_checksums_crc32_ex(reinterpret_cast<const uint8_t*>(bytes.data()), size, 0) ==
             LittleEndian(bytes.substr(size)),
         "an event fails its checksum");
  event.body.remove_suffix(kChecksumSize);
}

void LogWalker::Advance(const Event& event) {
  if (event.type == kRotate) {
    WireReader reader(event.body, "a rotate event");
    const auto offset = reader.Read<uint64_t>();
    end_ = FilePlace::Of(reader.rest(), offset);
  } else if (static_cast<uint32_t>(end_.offset + event.size) == event.end) {
    end_.offset += event.size;
  } else if (event.end != 0) {
    Expect(cursor_.by_gtid(), "an event does not follow from the one before it");
    end_.offset = event.end;
  }
}

std::optional<LogWalker::Step> LogWalker::Next() {
  if (std::exchange(ends_next_, false)) return End();
  while (pending_ || payload_.is_open()) {
    const std::optional<Event> event =
        pending_ ? std::exchange(pending_, std::nullopt) : payload_.Next();
    if (!event) break;
    if (std::optional<Step> step = Interpret(*event)) return step;
    if (!inside_ && !cursor_.by_gtid()) cursor_.MoveTo(end_);
  }
  return std::nullopt;
}

std::optional<LogWalker::Step> LogWalker::Interpret(const Event& event) {
  switch (event.type) {
    case kGtid:
    case kTaggedGtid:
    case kAnonymousGtid:
      return Begin(event);
    case kRotate:
    case kFormatDescription:
    case kStop:
    case kPreviousGtids:
      Expect(!inside_, "a transaction is cut off by the end of its file");
      return std::nullopt;
    case kIgnorable:
    case kRowsQuery:
    case kTransactionContext:
    case kViewChange:
    // The statement that these go with comes next.
    case kIntVariable:
    case kRandomSeed:
    case kUserVariable:
    case kBeginLoad:
    case kAppendBlock:
    case kDeleteFile:
      return std::nullopt;
    case kIncident:
      throw Error(ErrorKind::kInput, "the server reports that changes are missing from it");
    default:
      break;
  }
  if (event.may_be_ignored()) return std::nullopt;
  Expect(inside_, "an event is outside any transaction");
  switch (event.type) {
    case kTableMap:
      return Step{Kind::kTableMap, event};
    case kWriteRows:
    case kUpdateRows:
    case kPartialUpdateRows:
    case kDeleteRows:
      return Step{Kind::kRows, event};
    case kQuery:
    case kExecuteLoad:
      return ReadStatement(event);
    case kCommit:
      return End();
    case kXaPrepare:
      if (WireReader(event.body, "an XA event").Byte() != 0) return End();  // In one phase.
      ends_next_ = true;
      return Step{Kind::kPrepare};
    case kPayload: {
      Expect(!payload_.is_open() && !has_begun_, "a compressed transaction is inside another");
      const PayloadEvent payload = PayloadEvent::Parse(event);
      payload_.Open(payload);
      return Step{.kind = Kind::kBegin, .bytes = payload.plain_size};
    }
    default:
      throw Error(ErrorKind::kInput,
                  std::format("an event has the unknown type {}", std::to_underlying(event.type)));
  }
}

std::optional<LogWalker::Step> LogWalker::Begin(const Event& event) {
  Expect(!inside_, "a transaction begins inside another");
  GtidEvent parsed = GtidEvent::Parse(event);
  Expect(!cursor_.by_gtid() || parsed.gtid.number > 0, "a transaction has no GTID");
  transaction_ = {std::move(parsed.gtid), cursor_.by_gtid() ? 0 : start_.order(),
                  parsed.committed_at};
  inside_ = true;
  return Step{.kind = Kind::kBegin, .bytes = parsed.length};
}

std::optional<LogWalker::Step> LogWalker::ReadStatement(const Event& event) {
  const QueryEvent query = QueryEvent::Parse(event);
  if (query.sql == "BEGIN") {
    has_begun_ = true;
    return std::nullopt;
  }
  const bool converts =
      dialect_.to_utf8 && std::ranges::any_of(query.sql, [](char c) { return (c & 0x80) != 0; });
  statement_ = Statement::Parse(converts ? dialect_.to_utf8(query.collation, query.sql) : query.sql,
                                query.schema, query.mode, dialect_.folds_names);
  const Statement::Kind kind = statement_.kind;
  has_begun_ |= kind == Statement::Kind::kBegin;
  ends_next_ =
      !has_begun_ || kind == Statement::Kind::kCommit || kind == Statement::Kind::kRollback;
  return Step{Kind::kStatement};
}

LogWalker::Step LogWalker::End() {
  inside_ = has_begun_ = false;
  if (cursor_.by_gtid()) {
    cursor_.Add(transaction_.gtid);
  } else {
    cursor_.MoveTo(end_);
  }
  return {Kind::kEnd};
}

}  // namespace headwater::mysql
