#pragma once

#include <exception>
#include <mutex>
#include <string>

#include "sql/database.h"
#include "sql/duckdb_api.h"

namespace headwater {

// Carries an exception from a scan, across DuckDB's C interface, to whoever runs the query.
class ScanFailure {
 public:
  // Keeps the exception being handled, unless it holds one already.
  void Capture();

  // Throws the exception that it holds, if any, and forgets it.
  void Rethrow();

 private:
  std::mutex mutex_;
  std::exception_ptr exception_;
};

// Registers a table function without parameters that returns the rows of `scan`. `failure` must
// outlive the database.
void RegisterScanFunction(duck::Connection* connection, const std::string& name, TableScan scan,
                          ScanFailure& failure);

}  // namespace headwater
