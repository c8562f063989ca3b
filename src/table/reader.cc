#include "table/reader.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "table/file_scan.h"
#include "table/file_set.h"
#include "table/index.h"
#include "table/row_fetcher.h"

namespace headwater {
namespace {

constexpr int64_t kResidentIndexBytes = 64 * kMiB;

}  // namespace

TableReader::TableReader(iceberg::Table table, std::filesystem::path cache_dir,
                         std::optional<iceberg::SnapshotId> snapshot)
    : table_(std::move(table)),
      schema_(snapshot && *snapshot != table_.current()->id
                  ? table_.SchemaAt(*table_.Find(*snapshot))
                  : table_.schema()),
      cache_dir_(std::move(cache_dir)),
      files_(std::make_unique<FileSet>(table_,
                                       snapshot ? table_.Find(*snapshot) : table_.current())) {}

TableReader::~TableReader() = default;

int64_t TableReader::row_count() const { return files_->live_row_count(); }

size_t TableReader::part_count() const { return files_->next_number(); }

TableReader::NextBatch TableReader::Scan(size_t part, std::span<const int> columns) const {
  const FileSet::File& file = (*files_)[part];
  std::vector<Field> fields;
  for (const int column : columns) fields.push_back(schema().fields[column]);
  return ScanFile(table_.store(), file.path, fields, file.deleted);
}

std::shared_ptr<arrow::RecordBatch> TableReader::Get(const arrow::RecordBatch& keys) {
  if (!index_) {
    index_ = std::make_unique<Index>(table_, *files_, cache_dir_, kResidentIndexBytes);
    fetcher_ = std::make_unique<RowFetcher>(table_.store(), *files_);
  }
  const std::vector<KeyHash> hashes = HashLeadingKey(keys, keys.num_columns());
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
