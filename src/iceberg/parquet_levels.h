#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "model/schema.h"

namespace headwater::iceberg {

// A column as Parquet stores it: its innermost values, and the levels that say where the nulls and
// the ends of lists are. Levels that could only be zero are left empty.
struct LeveledValues {
  std::shared_ptr<arrow::Array> values;
  std::vector<int16_t> definitions;
  std::vector<int16_t> repetitions;
};

// These take one of PathsOf, and a column of its type.
LeveledValues ToLevels(const Field& path, std::shared_ptr<arrow::Array> column);
std::shared_ptr<arrow::Array> LeafValues(const Field& path, std::shared_ptr<arrow::Array> column);

// A column of the whole field in the type of one of its paths, in the same memory.
std::shared_ptr<arrow::ArrayData> Narrow(const Field& path,
                                         const std::shared_ptr<arrow::ArrayData>& column);

}  // namespace headwater::iceberg
