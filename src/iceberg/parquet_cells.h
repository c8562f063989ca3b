#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "iceberg/parquet_layout.h"
#include "iceberg/parquet_page_cells.h"
#include "model/schema.h"

namespace parquet {
class ParquetFileReader;
}

// Copies cells out of their pages. For a fetch, the library would decode all their neighbours too,
// and in a scan it takes several times as long over each text.
namespace headwater::iceberg {

// Whether the selected pages hold each of the field's values with the bytes that Arrow gives it,
// plainly or in a dictionary.
bool CanPickCells(const Field& field, const parquet::FileMetaData& footer, int leaf,
                  const PageSelection& selection);

// `file` must show only the selected pages. Damage is a ParquetException.
std::shared_ptr<arrow::Array> PickCells(const Field& field, parquet::ParquetFileReader& file,
                                        int leaf, const PageSelection& selection);

// All the values of a column of strings, in order. Damage is a ParquetException.
class TextScan {
 public:
  static bool Suits(const Field& field, const parquet::FileMetaData& footer, int leaf);

  // `file` must outlive it.
  TextScan(parquet::ParquetFileReader& file, int leaf);

  // Fewer at its end.
  std::shared_ptr<arrow::Array> Next(int64_t rows);

 private:
  bool HasMore();

  parquet::ParquetFileReader& file_;
  int leaf_;
  int next_group_ = 0;
  PageCells pages_;
  std::span<const int16_t> levels_;  // Those of the page that are left,
  int64_t number_ = 0;               // and the number of their first value.
  int64_t last_bytes_ = 0;
};

}  // namespace headwater::iceberg
