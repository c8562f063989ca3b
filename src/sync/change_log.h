#pragma once

#include <cstdint>
#include <optional>

#include "model/change_stream.h"
#include "model/schema.h"

namespace headwater {

// Turns the changes of a source's table into the rows of a table that keeps every one. After the
// source's columns come `_op`, `_position`, `_sequence` within that position, `_committed_at`, and
// `_absent`, which names the cells that the source did not send.
class ChangeLog {
 public:
  // It has no key.
  static Schema SchemaFor(Schema columns);

  explicit ChangeLog(const Schema& columns) : schema_(SchemaFor(columns)) {}

  ChangeBatch FromStream(const TableChanges& changes);

  // Rows that are as the source had them before `position`.
  ChangeBatch FromCopy(const ChangeBatch& rows, const LogPosition& position) const;

 private:
  Schema schema_;
  std::optional<LogPosition> position_;  // Of the last change, since a transaction comes in pieces.
  int64_t sequence_ = 0;
};

}  // namespace headwater
