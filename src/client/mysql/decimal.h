#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// DECIMAL as the server stores it, in rows and in JSON. These throw an input error if it is
// malformed.
namespace headwater::mysql {

size_t StoredDecimalSize(int precision, int scale);

// The unscaled integer of one that has at most 38 digits.
__int128 ReadStoredDecimal(std::string_view bytes, int precision, int scale);

// As the server prints it.
void PrintStoredDecimal(std::string_view bytes, int precision, int scale, std::string& out);

// The unscaled integer of such text.
__int128 ParseDecimal(std::string_view text, int scale);

}  // namespace headwater::mysql
