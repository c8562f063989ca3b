#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ingest/ingest_spec.h"
#include "sync/source_spec.h"
#include "table/upkeep.h"

namespace headwater {

// A table that is made with the columns of its first rows, and gains those of later ones.
class GrowingTable {
 public:
  // The arguments must outlive it. Throws an input error if the table was made under other rules.
  GrowingTable(const IngestTable& spec, const SyncContext& context);

  // Null until it has been made.
  const iceberg::Table* table() const {
    return writer_ ? &writer_->table() : stored_ ? &*stored_ : nullptr;
  }

  // These open it if need be, which may take long. They last until the columns change.
  TableWriter& writer();
  Upkeep& upkeep();
  bool in_progress() const { return writer_ && writer_->in_progress(); }

  // Those that records fill, with no ids. The pointer changes when they do.
  const std::shared_ptr<const Schema>& columns() const { return columns_; }

  // For a table that has yet to be made: the columns that it will at least have.
  void Expect(Schema columns) { columns_ = std::make_shared<const Schema>(std::move(columns)); }

  // Whether Grow would change nothing.
  bool Holds(const Schema& wanted) const;

  // Makes the table or changes its columns, unless stored values do not fit a column's wider type.
  // Then it returns that column. Nothing may be staged.
  std::optional<std::string> Grow(const Schema& wanted);

  // With the table's own types, whose fields may have another order.
  ChangeBatch Conform(ChangeBatch changes, const Schema& schema) const;

 private:
  void CheckRules(const iceberg::Table& table) const;
  Schema LayOut(const Schema& wanted) const;
  void Create(const Schema& wanted);
  bool Recast(const Field& wanted);
  void Reopen(iceberg::Table table);
  iceberg::MetadataEdit Settings(const iceberg::Table& table) const;

  const IngestTable& spec_;
  const SyncContext& context_;
  std::optional<iceberg::Table> stored_;
  std::shared_ptr<const Schema> columns_ = std::make_shared<const Schema>();
  std::optional<TableWriter> writer_;
  std::optional<Upkeep> upkeep_;
};

}  // namespace headwater
