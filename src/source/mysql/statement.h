#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/table_name.h"
#include "source/mysql/alteration.h"

namespace headwater::mysql {

// What a statement in the log does to one table.
struct Effect {
  enum class Kind {
    kTruncate,
    kMayTruncate,  // It may have been a temporary table of that name.
    kAlter,
    kReplace,  // The name comes to mean another table, or none.
    kWrite,    // It may change rows, and the log does not say which.
  };

  Kind kind = Kind::kWrite;
  TableName table;  // Its name is empty for every table of the schema.
  Alteration alteration;

  bool IsOn(const TableName& other) const {
    return table.schema == other.schema && (table.name.empty() || table.name == other.name);
  }
  bool redefines() const { return kind == Kind::kAlter || kind == Kind::kReplace; }
};

// What a statement can write to other tables through: a view or a function that it names, or a
// table with a trigger that it writes to.
struct Indirection {
  TableName name;
  bool is_trigger = false;

  auto operator<=>(const Indirection& other) const = default;
};

// A statement that the binlog holds as text.
struct Statement {
  enum class Kind {
    kPlain,  // It does no more than its effects.
    kBegin,
    kCommit,
    kRollback,  // The log keeps rows that it undid.
    kRollbackToSavepoint,
    kXaCommit,  // Of a transaction that was prepared earlier in the log.
    kXaRollback,
    kUnknown,
  };

  Kind kind = Kind::kPlain;
  std::vector<Effect> effects;

  // Of one that writes: each of its names, as a table or a function. It may write through them.
  std::set<TableName> mentions;

  std::optional<Indirection> indirection;  // One that it creates.

  std::string xid;  // Of an XA statement.

  // `schema` is the session's. With `folds_names`, those of tables come out in lower case.
  static Statement Parse(std::string_view sql, std::string_view schema, const SqlMode& mode,
                         bool folds_names);
};

// A name as a server with that lower_case_table_names compares it.
TableName Folded(TableName table, bool folds_names);

}  // namespace headwater::mysql
