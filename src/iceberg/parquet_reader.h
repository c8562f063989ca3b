#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "model/schema.h"
#include "store/object_store.h"

namespace headwater::iceberg {

// One Parquet file of a table. It keeps the footer and the offset indexes it has used, and holds
// the file open only while reading. Columns are found by field id, come out typed
// ToArrow(field.type), and are null if the file lacks them. A damaged or missing file is an input
// error that names it. Thread-safe.
class ParquetReader {
 public:
  ParquetReader(std::shared_ptr<ObjectStore> store, std::string path);

  int column_count() const;

  // Whether it has no column but these.
  bool HasOnly(std::span<const Field> fields) const;

  // About how much memory a row takes once decoded.
  int64_t BytesPerRow() const;

  // All rows in order, in batches of bounded size; then null. `fields` may be empty. The function
  // may outlive this reader.
  using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;
  NextBatch Scan(std::span<const Field> fields) const;

  // The given rows, which must not descend. It reads and decodes only the pages that hold them.
  std::shared_ptr<arrow::RecordBatch> Fetch(std::span<const Field> fields,
                                            std::span<const uint32_t> rows) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Calls `visit` for runs of rows that a position delete file deletes from one data file.
void ReadPositionDeletes(
    const std::shared_ptr<ObjectStore>& store, const std::string& path,
    const std::function<void(std::string_view data_path, std::span<const int64_t> rows)>& visit);

}  // namespace headwater::iceberg
