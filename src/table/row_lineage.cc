#include "table/row_lineage.h"

#include <arrow/api.h>

#include <utility>

#include "base/arrow_status.h"

namespace headwater {

RowLineage::RowLineage(const iceberg::Table& table)
    : store_(table.store()), schema_(table.schema()) {
  if (table.format_version() < 3) return;
  schema_.fields.push_back(
      {.name = "_row_id", .type = {TypeKind::kLong}, .id = FieldId{2147483540}});
  schema_.fields.push_back({.name = "_last_updated_sequence_number",
                            .type = {TypeKind::kLong},
                            .id = FieldId{2147483539}});
  for (const iceberg::DataFile& file : table.Files(*table.current())) {
    files_[file.path] = {file.first_row_id, file.sequence_number};
  }
}

NextBatch RowLineage::Scan(const FileSet::File& file) const {
  NextBatch next = ScanFile(store_, file.path, schema_.fields, file.deleted);
  if (files_.empty()) return next;
  const auto rows = std::make_shared<const roaring::Roaring>(file.LiveRows());
  return [next = std::move(next), inherited = files_.at(file.path), rows,
          row = rows->begin()]() mutable -> std::shared_ptr<arrow::RecordBatch> {
    auto batch = next();
    if (!batch || !inherited.first_row_id) return batch;
    arrow::ArrayVector columns = batch->columns();
    const arrow::Int64Array stored_ids(columns.end()[-2]->data());
    const arrow::Int64Array stored_numbers(columns.back()->data());
    arrow::Int64Builder ids;
    arrow::Int64Builder numbers;
    for (int64_t at = 0; at < batch->num_rows(); ++at, ++row) {
      Ok(ids.Append(stored_ids[at].value_or(*inherited.first_row_id + *row)));
      Ok(numbers.Append(stored_numbers[at].value_or(inherited.sequence_number)));
    }
    columns.end()[-2] = Ok(ids.Finish());
    columns.back() = Ok(numbers.Finish());
    return arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(columns));
  };
}

}  // namespace headwater
