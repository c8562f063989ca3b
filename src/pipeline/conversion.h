#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "model/schema.h"

namespace headwater {

// Whether `columns` may turn one type into the other. A key cannot be rounded, so it cannot become
// a float or a double.
bool CanConvert(const Type& from, const Type& to, bool is_key);

// The same values in another type, or null if one of them does not fit. Only a float or a double
// may be rounded. In a key, text must also be written as the new type would print it, or "1" and
// "01" would become one row; a decimal may have any number of trailing zeros.
std::shared_ptr<arrow::Array> Convert(const std::shared_ptr<arrow::Array>& column, const Type& from,
                                      const Type& to, bool is_key);

}  // namespace headwater
