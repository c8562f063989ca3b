#pragma once

#include <memory>
#include <optional>

#include "derive/computation.h"

namespace headwater {

// Runs a table's SQL on rows that are given in place of one input's, and stores nothing. The
// other inputs are looked up in the lake.
class Mapper {
 public:
  // `layout` is for an only input that the lake does not have. Throws a config error unless the
  // scope is one row. `spec` must outlive it.
  Mapper(const DerivedSpec& spec, const std::optional<InputLayout>& layout);

  // The input that the rows stand for, and the columns that they must have.
  size_t root() const { return root_; }
  const Schema& given_columns() const { return program_.select.tables[root_].columns; }
  const Schema& columns() const { return program_.columns; }

  // A row that the SQL fails on is an input error, or a warning under `on_error: reject`.
  std::shared_ptr<arrow::RecordBatch> Map(const std::shared_ptr<arrow::RecordBatch>& rows);

 private:
  std::shared_ptr<arrow::RecordBatch> Run(const std::shared_ptr<arrow::RecordBatch>& rows);

  bool rejects_;
  ThreadPool pool_{1};
  std::optional<Computation> lookups_;  // If it has several inputs.
  Program program_;
  size_t root_ = 0;
  std::optional<Statement> statement_;
};

}  // namespace headwater
