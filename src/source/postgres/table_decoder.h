#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "model/change_stream.h"
#include "source/postgres/batch_builder.h"
#include "source/postgres/log_layout.h"
#include "source/postgres/partition_witness.h"
#include "source/postgres/pgoutput.h"
#include "source/postgres/source_table.h"
#include "source/table_gatherer.h"

namespace headwater::postgres {

struct StreamedTable {
  TableHandle handle{};
  std::shared_ptr<const SourceTable> table;
  LogPosition position{};                     // Transactions that commit before it give no rows.
  std::shared_ptr<PartitionWitness> witness;  // Set for a partitioned table.

  // The catalog was read after every transaction that commits before `known_until`. Those may have
  // any layout from `earlier` on, if that is set.
  LogLayout layout;
  std::optional<LogLayout> earlier;
  LogPosition known_until{};
};

// Gathers one table's changes from the messages about its relation. A change that cannot be decoded
// fails the table instead of throwing, and everything after it is ignored.
class TableDecoder {
 public:
  explicit TableDecoder(StreamedTable streamed);

  void SetRelation(const RelationMessage& relation);

  // `partition` is the oid of the partition that holds the row if that is known, or else zero.
  void AddRow(const BeginMessage& transaction, std::string_view message, uint32_t partition);
  void AddTruncate(const BeginMessage& transaction);

  // Whether the open transaction has given the table a change, to be closed by Commit.
  bool touched() const { return touched_; }
  void Commit(const BeginMessage& transaction);

  // Says that the rows since the last mark are this transaction's, for a piece of it.
  void Mark(const BeginMessage& transaction);

  // What was gathered since the last call, if anything.
  std::optional<TableChanges> Take() { return gatherer_.Take(); }

 private:
  bool Admits(const BeginMessage& transaction);
  // Where in a tuple each column is. One that did not exist yet has no place.
  using Places = std::vector<std::optional<size_t>>;

  std::optional<Places> Place(const RelationMessage& relation,
                              const std::optional<ColumnNumbers>& numbers) const;
  void Project(const std::vector<Cell>& tuple, const Places& places,
               std::vector<Cell>& cells) const;
  void AppendRow(const Places& places);

  StreamedTable streamed_;
  BatchBuilder rows_;
  TableGatherer gatherer_;
  bool touched_ = false;

  // Of the relation's tuples, before `known_until` and from there on. Nothing if they are of no
  // use.
  std::optional<Places> early_places_;
  std::optional<Places> late_places_;
  size_t tuple_size_ = 0;

  RowMessage message_;
  std::vector<Cell> old_cells_;
  std::vector<Cell> new_cells_;
};

}  // namespace headwater::postgres
