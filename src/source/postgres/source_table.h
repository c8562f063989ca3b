#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "client/postgres/column_decoder.h"
#include "model/schema.h"

namespace headwater::postgres {

struct SourceColumn {
  std::string name;
  ColumnType type;

  // As the catalog and the log state them.
  uint32_t declared_oid = 0;
  int32_t declared_modifier = -1;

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

  // Whether a column that is not in `columns` would have to be read if the log showed it. May be
  // unset, for none.
  std::function<bool(std::string_view column)> would_read;
};

}  // namespace headwater::postgres
