#pragma once

#include <arrow/type_fwd.h>

#include <string>

namespace headwater::app {

// A map and a semicolon for each row. What YSON has no type for is a string, as CellText gives it.
std::string ToYson(const arrow::RecordBatch& rows, bool binary);

}  // namespace headwater::app
