#pragma once

#include <vector>

#include "source/mysql/catalog.h"

namespace headwater::mysql {

// Those that reach the table, through any number of foreign keys. Throws a config error if the user
// may not see a table on the way.
std::vector<Cascade> ReadCascades(Connection& connection, const TableName& table);

}  // namespace headwater::mysql
