#pragma once

#include <span>
#include <string_view>

#include "model/schema.h"

namespace headwater {

// Throws an input error if a cast of a row of texts would round a whole number or a decimal, or cut
// the time off a date.
void CheckIsExact(std::string_view row, std::span<const Field> fields);

}  // namespace headwater
