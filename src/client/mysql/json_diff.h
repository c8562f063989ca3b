#pragma once

#include <string_view>

#include "model/cell_buffer.h"

namespace headwater::mysql {

// Appends the text of a stored JSON document after the edits that a partial update logged for it.
// Returns false, with nothing appended, if one of them does not apply. Throws an input error if
// either is malformed.
bool PrintEditedJson(std::string_view document, std::string_view edits, CellBuffer& out);

}  // namespace headwater::mysql
