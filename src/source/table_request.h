#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/source.h"

// What a TableRequest asks of a table, whatever its database.
namespace headwater {

struct NamedColumn {
  int64_t id = 0;  // See TableDescription.
  std::string name;
};

// Whether the column is to be read. `key` is the key that was chosen.
bool IsRead(const TableRequest& request, std::span<const std::string> key, const std::string& name);

// Throws a config error unless the key names each of its columns once, and `columns` has them all.
void CheckKeyNames(std::string_view table, std::span<const std::string> key,
                   std::span<const std::string> columns);

// Whether a name that the request relies on has passed to another column. Throws a config error if
// a hidden column would now be read under a name that is not hidden.
bool CheckNamedColumns(std::string_view table, std::span<const NamedColumn> before,
                       std::span<const NamedColumn> now, const TableRequest& request,
                       std::span<const std::string> key);

}  // namespace headwater
