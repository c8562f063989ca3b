#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "iceberg/parquet_reader.h"
#include "table/file_set.h"

namespace headwater {

// Reads rows by location, keeping the footers of the files that it has used. One thread uses it.
class RowFetcher {
 public:
  // `files` must outlive the fetcher.
  RowFetcher(std::shared_ptr<ObjectStore> store, const FileSet& files)
      : store_(std::move(store)), files_(files) {}

  // A row for each location, in the order given. Null once the files read give over `max_bytes`.
  std::shared_ptr<arrow::RecordBatch> Fetch(std::span<const Field> fields,
                                            std::span<const RowLocation> locations,
                                            int64_t max_bytes = INT64_MAX);

 private:
  const iceberg::ParquetReader& Open(FileNumber file);

  std::shared_ptr<ObjectStore> store_;
  const FileSet& files_;
  std::map<FileNumber, iceberg::ParquetReader> readers_;
};

}  // namespace headwater
