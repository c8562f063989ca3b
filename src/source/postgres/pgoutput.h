#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "model/position.h"
#include "source/postgres/wire.h"

// The messages of pgoutput's protocol 1. Each function takes a whole message of its type, returns
// views into it, and throws an input error if it is malformed.
namespace headwater::postgres {

enum class MessageType : char {
  kBegin = 'B',
  kCommit = 'C',
  kOrigin = 'O',
  kType = 'Y',
  kRelation = 'R',
  kInsert = 'I',
  kUpdate = 'U',
  kDelete = 'D',
  kTruncate = 'T',
};

// Throws for a type that is not listed above.
MessageType TypeOf(std::string_view message);

struct BeginMessage {
  LogPosition commit{};  // Where the commit record starts.
  Timestamp committed_at;
  uint32_t transaction = 0;
};
BeginMessage ParseBegin(std::string_view message);

struct CommitMessage {
  LogPosition commit{};
  LogPosition end{};
};
CommitMessage ParseCommit(std::string_view message);

// Describes the tuples of a relation from here on.
struct RelationMessage {
  struct Column {
    std::string_view name;
    bool in_identity = false;
    uint32_t type = 0;
    int32_t modifier = -1;
  };

  uint32_t oid = 0;
  std::vector<Column> columns;
};
RelationMessage ParseRelation(std::string_view message);

// The relation of an insert, update or delete.
uint32_t RelationOf(std::string_view message);

// An insert, update or delete. A tuple that the message lacks is empty.
struct RowMessage {
  MessageType type = MessageType::kInsert;
  std::vector<Cell> old_tuple;  // Null outside the replica identity.
  std::vector<Cell> new_tuple;
};
// Reuses the memory of `row`.
void ParseRow(std::string_view message, RowMessage& row);

std::vector<uint32_t> ParseTruncate(std::string_view message);

}  // namespace headwater::postgres
