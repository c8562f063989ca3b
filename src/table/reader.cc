#include "table/reader.h"

#include <arrow/record_batch.h>

#include <numeric>
#include <utility>

#include "base/units.h"
#include "iceberg/parquet_reader.h"
#include "model/columns.h"
#include "table/file_set.h"
#include "table/index.h"
#include "table/row_fetcher.h"

namespace headwater {
namespace {

constexpr int64_t kResidentIndexBytes = 64 * kMiB;

// The rows of a batch, which begins at row `first` of its file, that are not deleted.
std::shared_ptr<arrow::RecordBatch> DropDeleted(const std::shared_ptr<arrow::RecordBatch>& batch,
                                                uint32_t first, const roaring::Roaring& deleted) {
  roaring::Roaring live;
  live.addRange(first, first + batch->num_rows());
  live -= deleted;
  if (std::cmp_equal(live.cardinality(), batch->num_rows())) return batch;
  if (batch->num_columns() == 0) return batch->Slice(0, live.cardinality());
  std::vector<uint32_t> rows(live.cardinality());
  live.toUint32Array(rows.data());
  for (uint32_t& row : rows) row -= first;
  return Take(batch, rows);
}

}  // namespace

TableReader::TableReader(iceberg::Table table, std::filesystem::path cache_dir)
    : table_(std::move(table)),
      cache_dir_(std::move(cache_dir)),
      files_(std::make_unique<FileSet>(table_)) {}

TableReader::~TableReader() = default;

int64_t TableReader::row_count() const { return files_->live_row_count(); }

size_t TableReader::part_count() const { return files_->size(); }

TableReader::NextBatch TableReader::Scan(size_t part, std::span<const int> columns) const {
  const FileSet::File& file = (*files_)[part];
  std::vector<Field> fields;
  for (const int column : columns) fields.push_back(schema().fields[column]);
  return
      [next = iceberg::ParquetReader(table_.store(), file.path).Scan(fields),
       deleted = file.deleted, row = uint32_t{0}]() mutable -> std::shared_ptr<arrow::RecordBatch> {
        while (const auto batch = next()) {
          auto live = DropDeleted(batch, row, deleted);
          row += batch->num_rows();
          if (live->num_rows() > 0) return live;
        }
        return nullptr;
      };
}

std::shared_ptr<arrow::RecordBatch> TableReader::Get(const arrow::RecordBatch& keys) {
  if (!index_) {
    index_ = std::make_unique<Index>(table_, *files_, cache_dir_, kResidentIndexBytes);
    fetcher_ = std::make_unique<RowFetcher>(table_.store(), *files_);
  }
  std::vector<int> key(keys.num_columns());
  std::ranges::iota(key, 0);
  const std::vector<KeyHash> hashes = HashKeys(keys, key);
  std::vector<KeyHash> sorted = hashes;
  std::ranges::sort(sorted);
  const auto found = index_->Find(sorted);

  std::vector<RowLocation> locations;
  for (const KeyHash& hash : hashes) {
    const auto& location = found[std::ranges::lower_bound(sorted, hash) - sorted.begin()];
    if (location) locations.push_back(*location);
  }
  return fetcher_->Fetch(schema().fields, locations);
}

}  // namespace headwater
