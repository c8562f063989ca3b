#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "codec/value.h"

namespace headwater {

// As a user writes it. Nothing if it is not one ASCII character, or is a quote or a line break.
std::optional<char> ParseCsvDelimiter(std::string_view text);

// Where the row ends that `text` begins with, before its line break. Nothing if more text is needed
// to tell. A quote that does not close as it should ends its row at the next line break.
std::optional<size_t> FindCsvRowEnd(std::string_view text, char delimiter, bool is_all);

// These read one row in place of what the document held, and throw an input error. An empty field
// is null, and "" is the empty string. The first gives an array, and the second an object without
// the fields that have neither a name nor a value.
Value& ParseCsvFields(std::string_view row, char delimiter, Document& document);
Value& ParseCsvRow(std::string_view row, char delimiter, std::span<const std::string> names,
                   Document& document);

}  // namespace headwater
