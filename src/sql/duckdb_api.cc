#include "sql/duckdb_api.h"

#include <memory>
#include <string>

#include "base/error.h"

namespace headwater::duck {

std::string TakeText(char* text) {
  const std::unique_ptr<char, Deleter> owned(text, duckdb_free);
  return text;
}

void Converted(ErrorData* outcome) {
  const Owned<ErrorData, duckdb_destroy_error_data> owned(outcome);
  if (outcome != nullptr && duckdb_error_data_has_error(outcome)) {
    FailInvariant(std::string("DuckDB converts Arrow: ") + duckdb_error_data_message(outcome),
                  std::source_location::current());
  }
}

}  // namespace headwater::duck
