#pragma once

#include <span>
#include <vector>

#include "client/postgres/connection.h"
#include "source/postgres/catalog.h"
#include "source/postgres/source_table.h"

namespace headwater::postgres {

// Looks up the columns' types, and sees through domains around and within arrays.
std::vector<SourceColumn> ResolveColumns(Connection& connection,
                                         std::span<const CatalogColumn> columns);

// Whether every column of the database has a binary form. The server fails a binary stream at an
// array or composite of a type without one, even in a column or table that we skip.
bool CanSendBinary(Connection& connection);

}  // namespace headwater::postgres
