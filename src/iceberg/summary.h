#pragma once

#include <cstdint>
#include <optional>

#include "iceberg/table.h"

namespace headwater::iceberg {

// What a snapshot's summary counts of a set of files.
struct FileTally {
  // The totals in a summary. Nothing unless it has them all.
  static std::optional<FileTally> FromTotals(const Properties& summary);

  void Add(const DataFile& file);

  int64_t data_files = 0;
  int64_t delete_files = 0;
  int64_t records = 0;
  int64_t size_bytes = 0;
  int64_t position_deletes = 0;
  int64_t equality_deletes = 0;
};

// The operation and the counters of a snapshot whose parent has the files `before`.
Properties Summarize(const FileTally& before, const FileTally& added, const FileTally& removed);

// The live rows by the summary's counters, which is exact unless a delete is dangling or repeated.
int64_t CountRows(const Snapshot& snapshot);

}  // namespace headwater::iceberg
