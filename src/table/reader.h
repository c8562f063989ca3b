#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "iceberg/table.h"
#include "model/schema.h"

namespace headwater {

class FileSet;
class Index;
class RowFetcher;

// Reads one snapshot of a table, with its deletes applied.
class TableReader {
 public:
  // `cache_dir` is the config's. Only Get uses it. `snapshot` must be kept, and defaults to the
  // current one.
  TableReader(iceberg::Table table, std::filesystem::path cache_dir,
              std::optional<iceberg::SnapshotId> snapshot = {});
  ~TableReader();

  // That of the snapshot, if one was named. The last column is `_written_at`.
  const Schema& schema() const { return schema_; }
  int64_t row_count() const;

  // A scan has one part for each data file, and parts can be scanned in parallel.
  size_t part_count() const;

  // The live rows of a part, in batches that are not empty; then null. `columns` index schema() and
  // may be empty.
  using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;
  NextBatch Scan(size_t part, std::span<const int> columns) const;

  // The rows that have these keys, in the order of the keys, leaving out those that have none.
  // `keys` has the key's columns, in key order. The first call opens the index, and builds what the
  // cache lacks of it.
  std::shared_ptr<arrow::RecordBatch> Get(const arrow::RecordBatch& keys);

 private:
  iceberg::Table table_;
  Schema schema_;
  std::filesystem::path cache_dir_;
  std::unique_ptr<FileSet> files_;
  std::unique_ptr<Index> index_;
  std::unique_ptr<RowFetcher> fetcher_;
};

}  // namespace headwater
