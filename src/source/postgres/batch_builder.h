#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "source/change_builder.h"
#include "source/postgres/source_table.h"
#include "source/postgres/wire.h"

namespace headwater::postgres {

// The key's cells, in key order, of a value that BatchBuilder put in `source_keys`. They point into
// `source_key`. Throws an input error.
std::vector<Cell> ParseSourceKey(std::string_view source_key, size_t key_size);

// Turns rows of wire cells into a ChangeBatch. The copy and the stream share it.
class BatchBuilder : public ChangeBuilder {
 public:
  explicit BatchBuilder(std::shared_ptr<const SourceTable> table);

  // `cells` has one for each of the table's columns; those that `op` ignores may be anything.
  void Append(Op op, std::span<const Cell> cells);

  const SourceTable& table() const { return *table_; }

 private:
  struct Column {
    std::unique_ptr<ColumnDecoder> decoder;
    bool is_key = false;
  };

  void AppendCells(Op op, std::span<const Cell> cells);
  void AppendSourceKey(std::span<const Cell> cells);

  std::shared_ptr<const SourceTable> table_;
  std::vector<Column> columns_;
};

}  // namespace headwater::postgres
