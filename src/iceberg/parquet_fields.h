#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "model/schema.h"

namespace headwater::iceberg {

// Gives what a file holds for a field the type ToArrow(field.type). Nested fields are found by id,
// and are null if the file lacks them. `parts` have the same rows, and between them the column's
// leaves. Throws a ParquetException if they do not hold that type.
std::shared_ptr<arrow::Array> AsField(const Field& field, const arrow::ArrayVector& parts);

}  // namespace headwater::iceberg
