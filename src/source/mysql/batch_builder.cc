#include "source/mysql/batch_builder.h"

#include <utility>

#include "source/mysql/source_keys.h"

namespace headwater::mysql {

BatchBuilder::BatchBuilder(std::shared_ptr<const SourceTable> table)
    : ChangeBuilder(table->name, table->schema),
      table_(std::move(table)),
      is_key_(table_->columns.size()) {
  for (const SourceColumn& column : table_->columns)
    AddColumn(
        *decoders_.emplace_back(ColumnDecoder::Make(column.type, column.as_text, column.charset)));
  for (const int column : table_->schema.key) is_key_[column] = true;
}

void BatchBuilder::Append(Op op, std::span<const Cell> cells) {
  for (const int column : table_->schema.key) {
    if (!cells[column].has_value()) ThrowKeyless(column);
  }
  size_t at = 0;
  try {
    for (; at < cells.size(); ++at) {
      const Cell& cell = cells[at];
      switch (op != Op::kDelete || is_key_[at] ? cell.kind : Cell::Kind::kNull) {
        case Cell::Kind::kStored:
          decoders_[at]->AppendStored(cell.bytes, *cell.form);
          break;
        case Cell::Kind::kText:
          decoders_[at]->AppendText(cell.bytes);
          break;
        case Cell::Kind::kNull:
          decoders_[at]->AppendNull();
          break;
        default:
          AppendAbsent(at);
      }
    }
  } catch (const Error& error) {
    throw error.About(ColumnTitle(at));
  }
  if (row_has_absent()) AppendSourceKey(cells);
  EndRow(op);
}

void BatchBuilder::AppendSourceKey(std::span<const Cell> cells) {
  BeginKey(source_key());
  for (const int column : table_->schema.key) {
    const Cell& cell = cells[column];
    text_.clear();
    if (cell.form != nullptr)
      PrintStored(table_->columns[column].type, *cell.form, cell.bytes, text_);
    AppendKeyValue(cell.form != nullptr ? text_ : cell.bytes, source_key());
  }
}

}  // namespace headwater::mysql
