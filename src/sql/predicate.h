#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "model/schema.h"
#include "sql/database.h"

namespace headwater {

// A name in a condition that can only mean a column.
struct ColumnMention {
  std::string name;      // As it is written. SQL ignores its case.
  bool is_cast = false;  // It is the operand of a cast.
};

// Every mention of a column in a condition, found without knowing the table. Throws a config error
// unless the condition is one expression whose result depends on nothing but the row.
std::vector<ColumnMention> ParseCondition(const std::string& condition);

// Whether SQL reads the bare name as the date or time, in a table that has no such column.
bool IsClockKeyword(const std::string& name);

// Throws the config error for a condition that uses `name`, whose value changes by itself.
[[noreturn]] void RefuseUnstable(const std::string& name);

// A condition in DuckDB's SQL that judges each row by itself. One thread uses it.
class Predicate {
 public:
  // `condition` has passed ParseCondition, and `columns` are those that it mentions. Throws a
  // config error unless it is a boolean of each row.
  Predicate(const std::string& condition, Schema columns);

  // For each row of the columns, whether the condition is true; NULL is not. Throws an input error
  // that quotes no value.
  std::vector<bool> Evaluate(const std::shared_ptr<arrow::RecordBatch>& rows);

 private:
  // What the query's table holds, until it is read.
  std::shared_ptr<std::shared_ptr<arrow::RecordBatch>> input_;
  PreparedQuery query_;
};

}  // namespace headwater
