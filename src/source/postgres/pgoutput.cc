#include "source/postgres/pgoutput.h"

#include <format>

namespace headwater::postgres {
namespace {

constexpr const char* kWhat = "a message in the log";

WireReader BodyOf(std::string_view message) {
  WireReader reader(message, kWhat);
  reader.Read<char>();
  return reader;
}

void ReadTuple(WireReader& reader, std::vector<Cell>& cells) {
  cells.resize(reader.Read<uint16_t>());
  if (cells.empty()) reader.Fail();
  for (Cell& cell : cells) {
    cell = {.kind = Cell::Kind{reader.Read<char>()}};
    if (cell.has_value()) {
      cell.bytes = reader.Bytes(reader.Read<uint32_t>());
    } else if (cell.kind != Cell::Kind::kNull && cell.kind != Cell::Kind::kUnchanged) {
      reader.Fail();
    }
  }
}

}  // namespace

MessageType TypeOf(std::string_view message) {
  const char letter = WireReader(message, kWhat).Read<char>();
  switch (const MessageType type{letter}) {
    case MessageType::kBegin:
    case MessageType::kCommit:
    case MessageType::kOrigin:
    case MessageType::kType:
    case MessageType::kRelation:
    case MessageType::kInsert:
    case MessageType::kUpdate:
    case MessageType::kDelete:
    case MessageType::kTruncate:
      return type;
  }
  throw Error(ErrorKind::kInput,
              std::format("the log holds a message of the unknown type {:#04x}",
                          static_cast<uint8_t>(letter)),
              "Nothing was skipped. Upgrade Headwater, or report this with the server's version.");
}

BeginMessage ParseBegin(std::string_view message) {
  WireReader reader = BodyOf(message);
  const LogPosition commit{reader.Read<uint64_t>()};
  const auto microseconds = reader.Read<int64_t>();
  if (microseconds > (Timestamp::max() - kPostgresEpoch).count()) reader.Fail();
  const auto transaction = reader.Read<uint32_t>();
  reader.ExpectEnd();
  return {commit, kPostgresEpoch + Duration(microseconds), transaction};
}

CommitMessage ParseCommit(std::string_view message) {
  WireReader reader = BodyOf(message);
  reader.Read<uint8_t>();  // Flags, of which there are none.
  const CommitMessage commit{.commit = LogPosition{reader.Read<uint64_t>()},
                             .end = LogPosition{reader.Read<uint64_t>()}};
  reader.Read<int64_t>();  // The time, which Begin gave.
  reader.ExpectEnd();
  return commit;
}

RelationMessage ParseRelation(std::string_view message) {
  WireReader reader = BodyOf(message);
  RelationMessage relation{.oid = reader.Read<uint32_t>()};
  reader.String();      // Schema.
  reader.String();      // Name.
  reader.Read<char>();  // The kind of replica identity. FULL flags every column.
  relation.columns.resize(reader.Read<uint16_t>());
  for (RelationMessage::Column& column : relation.columns) {
    column.in_identity = (reader.Read<uint8_t>() & 1) != 0;
    column.name = reader.String();
    column.type = reader.Read<uint32_t>();
    column.modifier = reader.Read<int32_t>();
  }
  reader.ExpectEnd();
  return relation;
}

uint32_t RelationOf(std::string_view message) { return BodyOf(message).Read<uint32_t>(); }

void ParseRow(std::string_view message, RowMessage& row) {
  WireReader reader(message, kWhat);
  row.type = MessageType{reader.Read<char>()};
  reader.Read<uint32_t>();
  const bool has_old = row.type == MessageType::kDelete ||
                       (row.type == MessageType::kUpdate && !reader.rest().starts_with('N'));
  if (has_old) {
    if (const char tag = reader.Read<char>(); tag != 'K' && tag != 'O') reader.Fail();
    ReadTuple(reader, row.old_tuple);
  } else {
    row.old_tuple.clear();
  }
  if (row.type != MessageType::kDelete) {
    if (reader.Read<char>() != 'N') reader.Fail();
    ReadTuple(reader, row.new_tuple);
  } else {
    row.new_tuple.clear();
  }
  reader.ExpectEnd();
}

std::vector<uint32_t> ParseTruncate(std::string_view message) {
  WireReader reader = BodyOf(message);
  const auto count = reader.Read<uint32_t>();
  reader.Read<uint8_t>();  // CASCADE and RESTART IDENTITY. Each table that it reached is listed.
  if (reader.rest().size() != count * sizeof(uint32_t)) reader.Fail();
  std::vector<uint32_t> relations(count);
  for (uint32_t& oid : relations) oid = reader.Read<uint32_t>();
  return relations;
}

}  // namespace headwater::postgres
