#include "source/postgres/table_decoder.h"

#include <algorithm>
#include <format>
#include <utility>

#include "model/table_name.h"

namespace headwater::postgres {

TableDecoder::TableDecoder(StreamedTable streamed)
    : streamed_(std::move(streamed)),
      rows_(streamed_.table),
      old_cells_(streamed_.table->columns.size()),
      new_cells_(streamed_.table->columns.size()) {}

// A mismatch does no harm until a row comes that the table does not have yet.
void TableDecoder::SetRelation(const RelationMessage& relation) {
  try {
    MapColumns(relation);
    mismatch_.reset();
  } catch (const Error& error) {
    mismatch_ = error;
  }
}

void TableDecoder::MapColumns(const RelationMessage& relation) {
  const SourceTable& table = *streamed_.table;
  const auto fail = [&](std::string_view column, std::string_view what) {
    throw Error(ErrorKind::kInput,
                std::format("column {} of {} {}", QuoteIdentifier(column), table.name, what));
  };
  places_.clear();
  tuple_size_ = relation.columns.size();
  for (const SourceColumn& column : table.columns) {
    const auto found =
        std::ranges::find(relation.columns, column.name, &RelationMessage::Column::name);
    if (found == relation.columns.end()) {
      fail(column.name, "is missing from the log: it was dropped, renamed or added");
    }
    if (found->type != column.declared_oid || found->modifier != column.declared_modifier) {
      fail(column.name, "changed its type");
    }
    places_.push_back(found - relation.columns.begin());
  }
  for (const RelationMessage::Column& column : relation.columns) {
    if (table.would_read && !table.schema.Find(column.name) && table.would_read(column.name)) {
      fail(column.name, "was added");
    }
  }
  // The flags of a partitioned table are its own, while its partitions' identities are what counts.
  if (table.partitioned) return;
  for (const int key : table.schema.key) {
    const RelationMessage::Column& column = relation.columns[places_[key]];
    if (!column.in_identity) fail(column.name, "is in the key, but left the replica identity");
  }
}

bool TableDecoder::Admits(const BeginMessage& transaction) {
  touched_ = true;
  return !failed_ && transaction.commit >= streamed_.position;
}

void TableDecoder::AddRow(const BeginMessage& transaction, std::string_view message,
                          uint32_t partition) {
  if (!Admits(transaction)) return;
  if (partition != 0 && streamed_.witness) {
    streamed_.witness->NoteWrite(partition, transaction.transaction);
  }
  try {
    if (mismatch_) throw Error(*mismatch_);
    ParseRow(message, message_);
    AppendRow();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    failed_ = true;
    unreported_failure_ = error;
  }
}

void TableDecoder::Project(const std::vector<Cell>& tuple, std::vector<Cell>& cells) const {
  if (tuple.size() != tuple_size_) {
    throw Error(ErrorKind::kInput,
                std::format("a row of {} in the log has {} columns instead of {}",
                            streamed_.table->name, tuple.size(), tuple_size_));
  }
  for (size_t at = 0; at < cells.size(); ++at) cells[at] = tuple[places_[at]];
}

void TableDecoder::AppendRow() {
  const bool has_old = !message_.old_tuple.empty();
  if (has_old) Project(message_.old_tuple, old_cells_);
  if (message_.type == MessageType::kDelete) return rows_.Append(Op::kDelete, old_cells_);
  Project(message_.new_tuple, new_cells_);
  if (message_.type == MessageType::kInsert) inserts_.push_back(rows_.size());
  if (!has_old) return rows_.Append(Op::kUpsert, new_cells_);

  // An unchanged value is never null, so a null in the old tuple means that it was not sent.
  for (size_t at = 0; at < new_cells_.size(); ++at) {
    if (new_cells_[at].kind == Cell::Kind::kUnchanged && old_cells_[at].has_value()) {
      new_cells_[at] = old_cells_[at];
    }
  }
  const bool same_key = std::ranges::all_of(
      streamed_.table->schema.key, [&](int key) { return old_cells_[key] == new_cells_[key]; });
  if (!same_key) rows_.Append(Op::kDelete, old_cells_);
  rows_.Append(same_key ? Op::kUpsert : Op::kRekey, new_cells_);
}

void TableDecoder::AddTruncate(const BeginMessage& transaction) {
  if (streamed_.witness) streamed_.witness->NoteTruncation(transaction.transaction);
  if (Admits(transaction)) rows_.Append(Op::kTruncate, {});
}

void TableDecoder::Commit(const BeginMessage& transaction) {
  touched_ = false;
  Mark(transaction);
}

void TableDecoder::Mark(const BeginMessage& transaction) {
  if (failed_) return;
  marks_.push_back({.id = TransactionId{transaction.transaction},
                    .position = transaction.commit,
                    .committed_at = transaction.committed_at,
                    .end_row = rows_.size()});
}

std::optional<TableChanges> TableDecoder::Take() {
  if (rows_.size() == 0 && marks_.empty() && !unreported_failure_) return std::nullopt;
  TableChanges changes{.table = streamed_.handle,
                       .batch = rows_.Finish(),
                       .transactions = std::exchange(marks_, {}),
                       .inserts = std::exchange(inserts_, {}),
                       .nulled = rows_.TakeNulledCounts(),
                       .failure = std::exchange(unreported_failure_, std::nullopt)};
  if (changes.failure) {
    const int64_t whole = changes.transactions.empty() ? 0 : changes.transactions.back().end_row;
    changes.batch = changes.batch.Slice(0, whole);
  }
  return changes;
}

}  // namespace headwater::postgres
