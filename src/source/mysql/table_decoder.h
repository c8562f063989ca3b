#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "model/cell_buffer.h"
#include "source/mysql/batch_builder.h"
#include "source/mysql/cursor.h"
#include "source/table_gatherer.h"

namespace headwater::mysql {

struct StreamedTable {
  TableHandle handle{};
  std::shared_ptr<const SourceTable> table;
  Bookmark position;  // Its transactions give no rows.
};

// Gathers one table's changes from the events about it. A change that cannot be decoded fails the
// table instead of throwing, and everything after it is ignored.
class TableDecoder {
 public:
  explicit TableDecoder(StreamedTable streamed);

  const Shape& shape() const { return streamed_.table->shape; }
  const Bookmark& position() const { return streamed_.position; }
  TableGatherer& gatherer() { return gatherer_; }
  const std::string& name() const { return streamed_.table->name; }

  // Whether the table is to get this transaction's changes.
  bool Admits(const Transaction& transaction) const {
    return !gatherer_.has_ended() && !streamed_.position.cursor.Has(transaction);
  }

  // Returns how many rows there were. Throws an input error if the events are malformed.
  int64_t AddRows(const Event& map, const Event& rows);
  void AddTruncate() { rows_.AppendTruncate(); }

  // For a statement that alters or replaces the table, or one that cascades to it.
  void PassRedefinition(const Transaction& transaction);

 private:
  // Where a column's cells are in the rows of one map.
  struct Place {
    std::optional<size_t> index;  // Nothing if it did not exist yet.
    const Column* then = nullptr;
  };

  bool Bind(const Event& map);
  bool BindColumn(const SourceColumn& column, const std::vector<Column>& layout);
  void Project(const std::vector<Cell>& image, std::vector<Cell>& cells) const;
  void AppendInsert();
  void AppendUpdate();
  bool Complete(size_t column);
  bool OmitMisspeltLabels();
  void CheckHasKey() const;

  StreamedTable streamed_;
  BatchBuilder rows_;
  TableGatherer gatherer_;
  size_t layout_ = 0;  // Among the shape's earlier ones. Past them comes its own.

  std::string bound_;  // The last map's event, but for its id.
  TableMap map_;
  std::vector<Place> places_;
  std::vector<size_t> misspelt_;  // The columns with a label that only a read can tell.

  std::vector<Cell> image_before_;
  std::vector<Cell> image_after_;
  std::vector<Cell> before_;
  std::vector<Cell> after_;
  std::vector<CellBuffer> edited_;  // By column.
};

}  // namespace headwater::mysql
