#pragma once

#include <arrow/type_fwd.h>
#include <arrow/util/decimal.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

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

// Likewise, but null unless every value can be had back as it was.
std::shared_ptr<arrow::Array> ConvertExactly(const std::shared_ptr<arrow::Array>& column,
                                             const Type& from, const Type& to);

// Nothing unless the type holds the number exactly.
std::optional<arrow::Decimal128> ParseDecimal(std::string_view text, const Type& type);

// Its 16 bytes.
std::optional<std::string> ParseUuid(std::string_view text);

}  // namespace headwater
