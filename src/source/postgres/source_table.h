#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/postgres/column_decoder.h"
#include "model/schema.h"

namespace headwater::postgres {

struct SourceColumn {
  std::string name;
  ColumnType type;

  // As the catalog states them.
  int number = 0;
  uint32_t declared_oid = 0;

  // For comparing it with a parameter: its type without the domains around it, and the schema of
  // that type's "=". The names are as SQL takes them.
  uint32_t base_oid = 0;
  std::string base_name;
  std::string equality_schema;
};

// What is read of a table, and how. It never changes, so threads share it.
struct SourceTable {
  uint32_t oid = 0;
  std::string name;  // As SQL takes it, with its schema.
  bool partitioned = false;
  std::vector<SourceColumn> columns;  // Those read, in the order of `schema`.
  Schema schema;
  std::string row_filter;  // The publication's, in SQL, or empty.
};

}  // namespace headwater::postgres
