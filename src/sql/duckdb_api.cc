#include "sql/duckdb_api.h"

#include <string>

#include "base/error.h"

namespace headwater::duck {

void Converted(ErrorData* outcome) {
  const Owned<ErrorData, duckdb_destroy_error_data> owned(outcome);
  if (outcome != nullptr && duckdb_error_data_has_error(outcome)) {
    FailInvariant(std::string("DuckDB converts Arrow: ") + duckdb_error_data_message(outcome),
                  std::source_location::current());
  }
}

}  // namespace headwater::duck
