#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace headwater {

// Appends a cell that is not null as Postgres prints such a value in UTC, except that Postgres
// spends more digits on a few floats beyond 2^24 and doubles beyond 2^53. Stored hashes are made
// from this text, so it may never change.
void AppendCellText(const arrow::Array& column, int64_t row, std::string& out);

// Appends two lower-case digits for each byte.
void AppendHex(std::string_view bytes, std::string& out);

}  // namespace headwater
