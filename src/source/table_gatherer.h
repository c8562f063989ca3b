#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/change_stream.h"
#include "source/change_builder.h"

namespace headwater {

// Keeps what a log says of one table beside its rows, until the next delivery.
class TableGatherer {
 public:
  // `rows` must outlive it.
  TableGatherer(TableHandle table, ChangeBuilder& rows) : table_(table), rows_(rows) {}

  // The next row is known to be new.
  void NoteInsert() { news_.inserts.push_back(rows_.size()); }

  void NoteUnlogged() { news_.has_unlogged = true; }

  // Says that the rows since the last mark are this transaction's.
  void Mark(TransactionMark transaction);

  // After either, nothing more is gathered.
  void Fail(const Error& error);
  void Reshape(Reshaping reshaping);
  bool has_ended() const { return has_ended_; }

  // What was gathered since the last call, if anything.
  std::optional<TableChanges> Take();

 private:
  TableHandle table_;
  ChangeBuilder& rows_;
  TableChanges news_;
  bool has_ended_ = false;
};

}  // namespace headwater
