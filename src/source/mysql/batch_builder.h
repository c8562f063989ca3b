#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/mysql/column_decoder.h"
#include "source/change_builder.h"
#include "source/mysql/row_events.h"
#include "source/mysql/source_table.h"

namespace headwater::mysql {

// Turns rows of cells into a ChangeBatch. The copy and the stream share it.
class BatchBuilder : public ChangeBuilder {
 public:
  explicit BatchBuilder(std::shared_ptr<const SourceTable> table);

  // `cells` has one for each of the table's columns; those that `op` ignores may be anything.
  void Append(Op op, std::span<const Cell> cells);

  const SourceTable& table() const { return *table_; }

 private:
  void AppendSourceKey(std::span<const Cell> cells);

  std::shared_ptr<const SourceTable> table_;
  std::vector<std::unique_ptr<ColumnDecoder>> decoders_;
  std::vector<bool> is_key_;
  std::string text_;
};

}  // namespace headwater::mysql
