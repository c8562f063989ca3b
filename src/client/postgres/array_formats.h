#pragma once

#include <string>
#include <string_view>

#include "client/postgres/column_decoder.h"

namespace headwater::postgres {

// These append each element of an array to `elements`. They throw an input error, possibly after
// some elements, if the array is malformed, has several dimensions or does not start at 1.

void ReadBinaryArray(std::string_view cell, ColumnDecoder& elements);

// `scratch` holds an element while its escapes are removed.
void ReadTextArray(std::string_view cell, char delimiter, std::string& scratch,
                   ColumnDecoder& elements);

}  // namespace headwater::postgres
