#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

// A row of texts, any of which may be null, packed into one string. Equal rows are equal strings.

namespace headwater {

using TextCell = std::optional<std::string_view>;

inline void AppendTextCell(TextCell cell, std::string& row) {
  const int32_t size = cell ? static_cast<int32_t>(cell->size()) : -1;
  row.append(reinterpret_cast<const char*>(&size), sizeof size);
  if (cell) row += *cell;
}

// Takes the first cell off the row.
inline TextCell TakeTextCell(std::string_view& row) {
  int32_t size = 0;
  std::memcpy(&size, row.data(), sizeof size);
  row.remove_prefix(sizeof size);
  if (size < 0) return std::nullopt;
  const std::string_view cell = row.substr(0, size);
  row.remove_prefix(size);
  return cell;
}

}  // namespace headwater
