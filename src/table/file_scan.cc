#include "table/file_scan.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <numeric>
#include <utility>

#include "iceberg/parquet_reader.h"
#include "model/columns.h"
#include "table/own_state.h"

namespace headwater {
namespace {

// The rows of a batch, which begins at row `first` of its file, that are not skipped.
std::shared_ptr<arrow::RecordBatch> Without(const roaring::Roaring& skipped, uint32_t first,
                                            const std::shared_ptr<arrow::RecordBatch>& batch) {
  roaring::Roaring kept;
  kept.addRange(first, first + batch->num_rows());
  kept -= skipped;
  if (std::cmp_equal(kept.cardinality(), batch->num_rows())) return batch;
  if (batch->num_columns() == 0) return batch->Slice(0, kept.cardinality());
  std::vector<uint32_t> rows(kept.cardinality());
  kept.toUint32Array(rows.data());
  for (uint32_t& row : rows) row -= first;
  return Take(batch, rows);
}

}  // namespace

NextBatch ScanFile(const std::shared_ptr<ObjectStore>& store, const std::string& path,
                   std::span<const Field> fields, roaring::Roaring skipped) {
  return [next = iceberg::ParquetReader(store, path).Scan(fields), skipped = std::move(skipped),
          row = uint32_t{0}]() mutable -> std::shared_ptr<arrow::RecordBatch> {
    while (const auto batch = next()) {
      auto kept = Without(skipped, row, batch);
      row += batch->num_rows();
      if (kept->num_rows() > 0) return kept;
    }
    return nullptr;
  };
}

NextBatch ScanRows(const std::shared_ptr<ObjectStore>& store, const FileSet::File& file,
                   std::span<const Field> fields, roaring::Roaring rows) {
  rows.flip(0, file.row_count);
  return ScanFile(store, file.path, fields, std::move(rows));
}

void VisitVersions(const std::shared_ptr<ObjectStore>& store, const Schema& schema,
                   const FileSet::File& file, const roaring::Roaring& rows,
                   const std::function<void(const RowVersion&)>& visit) {
  if (rows.isEmpty()) return;
  std::vector<Field> fields = schema.key.empty() ? schema.fields : KeyFields(schema);
  const size_t width = fields.size();
  if (!schema.key.empty()) fields.push_back(schema.fields.back());

  const bool ours = HasOnlyOurRows(file.path);
  auto row = rows.begin();
  const NextBatch next = ScanRows(store, file, fields, rows);
  while (const auto batch = next()) {
    const arrow::TimestampArray stamps(batch->column_data().back());
    const std::vector<KeyHash> keys = HashLeadingKey(*batch, width);
    for (int64_t at = 0; at < batch->num_rows(); ++at, ++row) {
      visit({keys[at], stamps[at].value_or(0), *row, ours});
    }
  }
}

std::vector<Field> KeyFields(const Schema& schema) {
  std::vector<Field> fields;
  fields.reserve(schema.key.size());
  for (const int column : schema.key) fields.push_back(schema.fields[column]);
  return fields;
}

std::vector<int> KeyWithin(const Schema& schema, const arrow::RecordBatch& rows) {
  std::vector<int> key;
  key.reserve(schema.key.size());
  for (const int column : schema.key)
    key.push_back(rows.schema()->GetFieldIndex(schema.fields[column].name));
  return key;
}

std::vector<KeyHash> HashLeadingKey(const arrow::RecordBatch& rows, size_t width) {
  std::vector<int> key(width);
  std::ranges::iota(key, 0);
  return HashKeys(rows, key);
}

}  // namespace headwater
