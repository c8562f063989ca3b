#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client/column_builder.h"
#include "model/change_batch.h"
#include "model/change_stream.h"
#include "model/schema.h"

namespace headwater {

// Puts a ChangeBatch together, row by row. A database's builder derives from it, appends one cell
// to each column, and ends the row. After an input error, only Finish may be called.
class ChangeBuilder {
 public:
  int64_t size() const { return std::ssize(ops_); }

  void AppendTruncate();

  // The rows ended since the last call.
  ChangeBatch Finish();

  NulledCounts TakeNulledCounts();

 protected:
  // `table` names it in errors. There must follow an AddColumn for each of the schema's fields.
  ChangeBuilder(std::string table, Schema schema);
  void AddColumn(ColumnBuilder& column) { columns_.push_back(&column); }

  void AppendAbsent(size_t column);
  bool row_has_absent() const { return row_has_absent_; }

  // Where the row's source key is to be appended, if it needs one.
  std::string& source_key() { return source_keys_; }

  // Throws an input error if a cell of the key has been made null.
  void EndRow(Op op);

  std::string ColumnTitle(size_t column) const;
  [[noreturn]] void ThrowKeyless(size_t column) const;

 private:
  std::shared_ptr<arrow::BinaryArray> FinishSourceKeys();

  std::string table_;
  Schema schema_;
  std::shared_ptr<arrow::Schema> arrow_schema_;
  std::vector<ColumnBuilder*> columns_;
  std::vector<Op> ops_;
  std::vector<std::vector<uint32_t>> absent_;  // By column.
  bool row_has_absent_ = false;

  // The source keys one after another, and for each its row and where it ends.
  std::string source_keys_;
  std::vector<std::pair<int64_t, size_t>> source_key_ends_;
};

}  // namespace headwater
