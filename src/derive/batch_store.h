#pragma once

#include <arrow/record_batch.h>

#include <filesystem>
#include <span>

#include "table/file_scan.h"

namespace headwater {

// Rows that are read in any order, by their numbers. Those beyond a budget lie in a mapped file.
class BatchStore {
 public:
  BatchStore(const NextBatch& next, const std::filesystem::path& folder, int64_t max_bytes);

  int64_t size() const { return size_; }

  static constexpr int64_t kBatchRows = 1 << 15;
  const arrow::RecordBatch& BatchAt(int64_t row) const { return *batches_[row / kBatchRows]; }

  struct Cell {
    const arrow::ArraySpan& column;
    int64_t row;

    bool is_null() const { return column.IsNull(row); }
  };
  Cell At(int64_t row, int column) const {
    return {columns_[column][uint64_t(row) / kBatchRows], row & (kBatchRows - 1)};
  }

  // The column's cells in these rows, and a null for a negative number. It must have a row.
  std::shared_ptr<arrow::Array> Take(int column, std::span<const int64_t> rows) const;

  // Gives back the pages of the file, if those that were read may have passed the budget.
  void Trim();

 private:
  void Add(const std::shared_ptr<arrow::RecordBatch>& rows, const std::filesystem::path& folder);
  void Map();

  int64_t max_bytes_;
  int64_t size_ = 0;
  int64_t bytes_ = 0;
  arrow::RecordBatchVector batches_;
  std::vector<std::vector<arrow::ArraySpan>> columns_;
  std::shared_ptr<arrow::io::FileOutputStream> file_;
  std::shared_ptr<void> mapping_;
  size_t mapped_bytes_ = 0;
  int64_t faults_at_trim_ = 0;
};

}  // namespace headwater
