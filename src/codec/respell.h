#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "codec/row_builder.h"

namespace headwater {

// Stored strings or longs, as the pinned column `field` would have taken them from their records.
// Null if one does not fit.
std::shared_ptr<arrow::Array> Respell(const arrow::Array& cells, const Field& field,
                                      const ColumnRules& rules);

}  // namespace headwater
