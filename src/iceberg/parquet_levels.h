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

LeveledValues ToLevels(const Field& field, std::shared_ptr<arrow::Array> column);

}  // namespace headwater::iceberg
