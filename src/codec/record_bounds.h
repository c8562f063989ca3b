#pragma once

#include <optional>
#include <string_view>

namespace headwater {

// Where the JSON or YSON record ends that `text` begins with, over however many lines. Nothing if
// more text is needed to tell. One that is cut off ends before a line that begins with a brace.
std::optional<size_t> FindDocumentEnd(std::string_view text, bool is_yson, bool is_all);

// Whether a JSON file that begins so has its records in an array or spread over lines, and not one
// on each line.
bool HasJsonDocuments(std::string_view text);

}  // namespace headwater
