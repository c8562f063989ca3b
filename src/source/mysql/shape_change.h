#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/source.h"
#include "source/mysql/shape.h"
#include "source/mysql/statement.h"

namespace headwater::mysql {

// A statement in the log that alters or replaces a table.
struct Redefinition {
  Transaction transaction;
  Effect effect;
};

struct ShapeChange : TableChange {
  bool same_table = true;  // So its columns have kept their ids.
};

// Finds what became of a table from the statements between two of its shapes: the catalog alone
// cannot tell a renamed column from a new one. It gives the columns of `now` their ids, and adds
// the layouts in between. Where the statements do not lead to `now`, the table counts as another.
//
// `statements` are those on the table, and `upstream` those on the tables that cascade to it.
ShapeChange Trace(const Shape& before, std::span<const Redefinition> statements,
                  std::span<const Redefinition> upstream, Shape& now);

// Whether every value of one type reads as the same value of the other.
bool Widens(const ColumnType& from, const ColumnType& to);

}  // namespace headwater::mysql
