#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>

#include "codec/declaration.h"
#include "codec/value.h"

namespace headwater {

// Reads one row in place of what the document held. `columns` is a struct of the batch's types.
Value& ReadRow(const arrow::RecordBatch& rows, int64_t row, const Declaration& columns,
               Document& document);

}  // namespace headwater
