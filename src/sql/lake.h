#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/table_name.h"
#include "sql/database.h"

namespace headwater {

struct Lake {
  std::vector<TableName> tables;  // No two differ only by case.

  // The table's current snapshot, or nothing if it has not been created yet.
  std::function<std::optional<TableScan>(const TableName&)> open;

  std::filesystem::path cache_dir;  // A query that does not fit in memory spills under it.
  int64_t memory_limit = kGiB;      // Of the whole process.
};

// Runs one SELECT, DESCRIBE, SUMMARIZE, SHOW or EXPLAIN. It opens each table that the SQL names
// once, and no other unless the SQL asks what tables there are. Throws a config error for SQL that
// cannot run, and an input error for SQL that fails as it runs.
QueryResult QueryLake(const Lake& lake, const std::string& sql);

// What to throw for a table of the config that the warehouse does not have.
Error TableNotCreated(const TableName& table);

}  // namespace headwater
