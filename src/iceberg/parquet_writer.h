#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <span>
#include <string>

#include "iceberg/data_file.h"
#include "model/schema.h"
#include "store/object_store.h"

namespace headwater::iceberg {

enum class Compression { kZstd, kSnappy, kGzip, kNone };

// Writes batches of ToArrow(schema) as one Parquet file at `path`, and returns its entry with
// metrics and no partition. Pages are small and have an offset index, so that single rows can be
// fetched cheaply. With `min_parallel_threads` or more, columns are encoded in parallel.
// Thread-safe.
DataFile WriteDataFile(ObjectStore& store, const std::string& path, const Schema& schema,
                       const arrow::RecordBatchVector& batches, Compression compression,
                       int min_parallel_threads);

struct DeletedRows {
  std::string data_path;
  std::vector<uint32_t> rows;  // Ascending, and not empty.
};

// Writes a position delete file. `deletes` must be sorted by path.
DataFile WritePositionDeletes(ObjectStore& store, const std::string& path,
                              std::span<const DeletedRows> deletes, Compression compression);

}  // namespace headwater::iceberg
