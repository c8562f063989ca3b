#include "source/postgres/table_decoder.h"

#include <algorithm>
#include <format>
#include <utility>

namespace headwater::postgres {

TableDecoder::TableDecoder(StreamedTable streamed)
    : streamed_(std::move(streamed)),
      rows_(streamed_.table),
      gatherer_(streamed_.handle, rows_),
      old_cells_(streamed_.table->columns.size()),
      new_cells_(streamed_.table->columns.size()) {}

// A mismatch does no harm until a row comes that the table does not have yet.
void TableDecoder::SetRelation(const RelationMessage& relation) {
  tuple_size_ = relation.columns.size();
  early_places_ = late_places_ = Place(relation, NumberColumns(relation.columns, streamed_.layout));
  if (streamed_.earlier) {
    early_places_ =
        Place(relation, NumberColumns(relation.columns, *streamed_.earlier, streamed_.layout));
  }
}

std::optional<TableDecoder::Places> TableDecoder::Place(
    const RelationMessage& relation, const std::optional<ColumnNumbers>& numbers) const {
  if (!numbers) return std::nullopt;
  const SourceTable& table = *streamed_.table;
  Places places;
  for (const SourceColumn& column : table.columns) {
    const size_t place = std::ranges::find(*numbers, column.number) - numbers->begin();
    places.emplace_back();
    if (place == numbers->size()) continue;
    if (!ReadsAlike(relation.columns[place].type, column.declared_oid)) return std::nullopt;
    places.back() = place;
  }
  for (const int key : table.schema.key) {
    // The flags of a partitioned table are its own, and its partitions' identities are what counts.
    if (!places[key] || !(table.partitioned || relation.columns[*places[key]].in_identity))
      return std::nullopt;
  }
  return places;
}

bool TableDecoder::Admits(const BeginMessage& transaction) {
  touched_ = true;
  return !gatherer_.has_ended() && transaction.commit >= streamed_.position;
}

void TableDecoder::AddRow(const BeginMessage& transaction, std::string_view message,
                          uint32_t partition) {
  if (!Admits(transaction)) return;
  if (partition != 0 && streamed_.witness) {
    streamed_.witness->NoteWrite(partition, transaction.transaction);
  }
  const bool early = transaction.commit < streamed_.known_until;
  const std::optional<Places>& places = early ? early_places_ : late_places_;
  if (!places) {
    gatherer_.Reshape(
        {early
             ? std::format("the log holds rows of {} in a form that its catalog no longer explains",
                           streamed_.table->name)
             : ""});
    return;
  }
  try {
    ParseRow(message, message_);
    AppendRow(*places);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    gatherer_.Fail(error);
  }
}

void TableDecoder::Project(const std::vector<Cell>& tuple, const Places& places,
                           std::vector<Cell>& cells) const {
  if (tuple.size() != tuple_size_) {
    throw Error(ErrorKind::kInput,
                std::format("a row of {} in the log has {} columns instead of {}",
                            streamed_.table->name, tuple.size(), tuple_size_));
  }
  for (size_t at = 0; at < cells.size(); ++at) cells[at] = places[at] ? tuple[*places[at]] : Cell{};
}

void TableDecoder::AppendRow(const Places& places) {
  const bool has_old = !message_.old_tuple.empty();
  if (has_old) Project(message_.old_tuple, places, old_cells_);
  if (message_.type == MessageType::kDelete) return rows_.Append(Op::kDelete, old_cells_);
  Project(message_.new_tuple, places, new_cells_);
  if (message_.type == MessageType::kInsert) gatherer_.NoteInsert();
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
  if (Admits(transaction)) rows_.AppendTruncate();
}

void TableDecoder::Commit(const BeginMessage& transaction) {
  touched_ = false;
  Mark(transaction);
}

void TableDecoder::Mark(const BeginMessage& transaction) {
  gatherer_.Mark({.id = TransactionId{transaction.transaction},
                  .position = transaction.commit,
                  .committed_at = transaction.committed_at});
}

}  // namespace headwater::postgres
