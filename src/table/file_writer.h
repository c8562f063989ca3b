#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/units.h"
#include "iceberg/parquet_writer.h"
#include "iceberg/table.h"
#include "table/file_set.h"

namespace headwater {

struct FileOptions {
  iceberg::Compression compression = iceberg::Compression::kZstd;

  // The most rows, by their size in memory, that are gathered for files. It bounds both a file and
  // the memory that writing takes.
  int64_t max_bytes = 64 * kMiB;
};

// Gathers new rows, stamps them with `_written_at`, and writes them as one file per partition.
class DataFileWriter {
 public:
  // Is told of each file, with the tags of its rows in order.
  using Sink = std::function<void(iceberg::DataFile, std::span<const uint32_t> tags)>;

  DataFileWriter(const iceberg::Table& table, FileOptions options, Sink sink);

  // `rows` has all the table's columns but the last. `tags` has a number of the caller's for each.
  void Add(const std::shared_ptr<arrow::RecordBatch>& rows, std::span<const uint32_t> tags);

  void Flush();

 private:
  struct Gathered {
    arrow::RecordBatchVector batches;
    std::vector<uint32_t> tags;
  };

  void Gather(const std::shared_ptr<arrow::RecordBatch>& rows, std::span<const uint32_t> tags);

  const iceberg::Table& table_;
  FileOptions options_;
  Sink sink_;
  Timestamp written_at_ = Now();
  std::map<iceberg::Partition, Gathered> gathered_;
  int64_t gathered_bytes_ = 0;
};

// Writes the staged deletes as one file per partition, and appends each to `written` as it goes.
void WriteStagedDeletes(const iceberg::Table& table, const FileSet& files,
                        iceberg::Compression compression, std::vector<iceberg::DataFile>& written);

}  // namespace headwater
