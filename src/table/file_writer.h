#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/units.h"
#include "iceberg/parquet_writer.h"
#include "iceberg/table.h"

namespace headwater {

struct FileOptions {
  iceberg::Compression compression = iceberg::Compression::kZstd;

  // The most rows, by their size in memory, that are gathered for files. It bounds both a file and
  // the memory that writing takes.
  int64_t max_bytes = 64 * kMiB;

  std::vector<std::string> sort_by;  // The order of the rows in a compacted file.
  std::string ending = ".parquet";

  // With fewer, a file's columns are encoded in turn. Of two cores, a database's sender and its
  // decoder keep one busy.
  int min_parallel_threads = 3;
};

// Gathers rows, and writes them as one file per partition.
class DataFileWriter {
 public:
  // Is told of each file, with the tags of its rows in order.
  using Sink = std::function<void(iceberg::DataFile, std::span<const uint32_t> tags)>;

  // `schema` is the table's, perhaps with more columns after them. Both must outlive the writer.
  DataFileWriter(const iceberg::Table& table, const Schema& schema, FileOptions options, Sink sink);

  // New rows lack the last column, `_written_at`, and are stamped with it. `tags` has a number of
  // the caller's for each row.
  void Add(const std::shared_ptr<arrow::RecordBatch>& rows, std::span<const uint32_t> tags);

  void Flush();

 private:
  struct Gathered {
    arrow::RecordBatchVector batches;
    std::vector<uint32_t> tags;
  };

  void Gather(const std::shared_ptr<arrow::RecordBatch>& rows, std::span<const uint32_t> tags);

  const iceberg::Table& table_;
  const Schema& schema_;
  FileOptions options_;
  Sink sink_;
  Timestamp written_at_ = Now();
  std::map<iceberg::Partition, Gathered> gathered_;
  int64_t gathered_bytes_ = 0;
};

}  // namespace headwater
