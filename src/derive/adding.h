#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>
#include <vector>

#include "derive/relation.h"
#include "sql/statement.h"

namespace headwater {

// Brings totals up to date from the totals of the rows that went and came.
class Adder {
 public:
  Adder(const Schema& columns, std::span<const Totals::Role> roles, const DatabaseOptions& options);

  // The columns that a group goes by.
  const std::vector<int>& keys() const { return keys_; }

  struct Sums {
    std::shared_ptr<arrow::RecordBatch> sure;

    // Groups that only their rows can tell: a minimum has gone, or a sum may have no values left.
    std::shared_ptr<arrow::RecordBatch> doubtful;
  };

  // Groups that have no rows left are in neither.
  Sums Add(Statement::Rows stored, Statement::Rows gone, Statement::Rows fresh);

 private:
  std::vector<int> keys_;
  std::shared_ptr<arrow::Schema> schema_;
  Statement statement_;
};

}  // namespace headwater
