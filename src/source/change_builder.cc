#include "source/change_builder.h"

#include <arrow/api.h>

#include <format>

#include "base/arrow_status.h"
#include "model/table_name.h"

namespace headwater {

ChangeBuilder::ChangeBuilder(std::string table, Schema schema)
    : table_(std::move(table)),
      schema_(std::move(schema)),
      arrow_schema_(ToArrow(schema_)),
      absent_(schema_.fields.size()) {}

std::string ChangeBuilder::ColumnTitle(size_t column) const {
  return std::format("column {} of {}", QuoteIdentifier(schema_.fields[column].name), table_);
}

void ChangeBuilder::ThrowKeyless(size_t column) const {
  throw Error(ErrorKind::kInput, "a row came without its key " + ColumnTitle(column));
}

void ChangeBuilder::AppendTruncate() {
  for (ColumnBuilder* column : columns_) column->AppendNull();
  ops_.push_back(Op::kTruncate);
}

void ChangeBuilder::AppendAbsent(size_t column) {
  absent_[column].push_back(size());
  row_has_absent_ = true;
  columns_[column]->AppendNull();
}

void ChangeBuilder::EndRow(Op op) {
  for (const int column : schema_.key) {
    if (columns_[column]->TakeNulledCount() == 0) continue;
    const Field& field = schema_.fields[column];
    if (field.type.kind == TypeKind::kString) {
      throw Error(
          ErrorKind::kInput,
          std::format("key {} has a character with no exact form in Unicode", ColumnTitle(column)),
          "Change that row's key, or name another `key` in the config.");
    }
    throw Error(ErrorKind::kInput,
                std::format("key {} has a value that a {} cannot hold", ColumnTitle(column),
                            field.type.ToString()),
                std::format("Keep it as text with `columns: {{{}: string}}`.", field.name));
  }
  if (source_keys_.size() > (source_key_ends_.empty() ? 0 : source_key_ends_.back().second))
    source_key_ends_.emplace_back(size(), source_keys_.size());
  row_has_absent_ = false;
  ops_.push_back(op);
}

ChangeBatch ChangeBuilder::Finish() {
  ChangeBatch batch{.source_keys = FinishSourceKeys()};
  arrow::ArrayVector arrays;
  for (size_t at = 0; at < columns_.size(); ++at) {
    // A row that failed has left cells in the columns before the bad one.
    arrays.push_back(columns_[at]->Finish());
    if (arrays.back()->length() > size()) arrays.back() = arrays.back()->Slice(0, size());
    std::vector<uint32_t> absent = std::exchange(absent_[at], {});
    if (!absent.empty() && absent.back() == size()) absent.pop_back();
    if (!absent.empty()) batch.absent[static_cast<int>(at)] = std::move(absent);
  }
  batch.rows = arrow::RecordBatch::Make(arrow_schema_, size(), std::move(arrays));
  batch.ops = std::exchange(ops_, {});
  return batch;
}

std::shared_ptr<arrow::BinaryArray> ChangeBuilder::FinishSourceKeys() {
  if (source_key_ends_.empty()) return nullptr;
  arrow::BinaryBuilder builder;
  Ok(builder.Reserve(size()));
  Ok(builder.ReserveData(std::ssize(source_keys_)));
  size_t begin = 0;
  for (const auto& [row, end] : source_key_ends_) {
    Ok(builder.AppendNulls(row - builder.length()));
    Ok(builder.Append(std::string_view(source_keys_).substr(begin, end - begin)));
    begin = end;
  }
  Ok(builder.AppendNulls(size() - builder.length()));
  source_keys_.clear();
  source_key_ends_.clear();
  return std::static_pointer_cast<arrow::BinaryArray>(Ok(builder.Finish()));
}

NulledCounts ChangeBuilder::TakeNulledCounts() {
  NulledCounts counts;
  for (size_t at = 0; at < columns_.size(); ++at) {
    if (const int64_t count = columns_[at]->TakeNulledCount(); count != 0) {
      counts[schema_.fields[at].name] = count;
    }
  }
  return counts;
}

}  // namespace headwater
