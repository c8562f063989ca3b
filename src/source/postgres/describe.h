#pragma once

#include <string>
#include <vector>

#include "client/postgres/connection.h"
#include "model/source.h"
#include "source/postgres/catalog.h"
#include "source/postgres/postgres.h"
#include "source/postgres/source_table.h"

namespace headwater::postgres {

struct DescribedTable {
  CatalogTable catalog;
  std::vector<std::string> key;
  SourceTable table;
  TableDescription description;
};

// Throws a config error if there is no such table.
CatalogTable FindTable(Connection& connection, const SourceOptions& options, const TableName& name);

// Checks that the table can be followed, and published if it is not yet, and decides what to read.
// With `to_copy` it also checks the rights that only a copy needs. Changes nothing.
DescribedTable DescribeTable(Connection& connection, const SourceOptions& options,
                             const TableRequest& request, CatalogTable catalog, bool to_copy);

}  // namespace headwater::postgres
