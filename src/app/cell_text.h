#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headwater::app {

// A cell as text, or nothing for NULL. Numbers are exact, times and intervals are ISO 8601, bytes
// are \x and hex digits, and lists, structs and maps are JSON.
std::optional<std::string> CellText(const arrow::Array& column, int64_t row);

// The same as a JSON value. NaN and the infinities, which JSON lacks, are strings.
void AppendJson(const arrow::Array& column, int64_t row, std::string& json);

}  // namespace headwater::app
