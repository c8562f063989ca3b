#pragma once

#include <span>
#include <vector>

#include "table/file_writer.h"
#include "table/index_run.h"

namespace headwater {

// What writing a row holds beside its cells: its key, its place and its index entry.
inline constexpr int64_t kBytesBesideRow = 48;

// New rows in files that nothing names yet. Writing them needs no writer, so any thread may do it.
struct WrittenRows {
  // The batches have the columns of `schema`, but for `_written_at`. If it throws, it leaves no
  // file.
  static WrittenRows Write(const iceberg::Table& table, const Schema& schema,
                           const FileOptions& options, const arrow::RecordBatchVector& batches,
                           std::span<const int> indexed);

  std::vector<iceberg::DataFile> files;
  std::vector<IndexEntry> entries;  // Sorted. None if no column is indexed.
};

// Deletes files that no snapshot has named. One that stays is later swept.
void DeleteUnused(const iceberg::Table& table, std::span<const iceberg::DataFile> files);

}  // namespace headwater
