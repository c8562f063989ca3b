#pragma once

#include <functional>

#include "derive/computation.h"
#include "derive/tree_walker.h"

namespace headwater {

using TakeBatch = std::function<void(const std::shared_ptr<arrow::RecordBatch>&)>;

// The computation has new failures. What it has given is void, and it must begin again.
struct RowsSetAside : std::exception {};

// Whether DuckDB has raised it over a value.
bool IsOfTheSql(const Error& error);

// Its message, without the value that it quotes.
std::string WithoutValues(const std::string& message);

// Those by which an error names a row.
inline std::vector<int> NamingColumns(const Schema& table) {
  return table.key.empty() ? std::vector{0} : table.key;
}

// Runs a table's SQL on some rows of each input, but for those that are set aside.
class Evaluator {
 public:
  // `select` is the program's, and may have one more table, which `last` gives. The computation
  // must outlive it.
  Evaluator(Computation& computation, const Select& select, int threads, Statement::Rows last = {});

  // All its threads call `take`. If the SQL fails on a row, the input error names that by its key,
  // and quotes no other value. Under `on_error: reject` it throws RowsSetAside instead.
  void Run(std::vector<RowSet> rows, const TakeBatch& take);

  // These throw DuckDB's own errors.
  NextBatch Start(std::vector<RowSet> rows);
  Statement& statement() { return statement_; }

 private:
  std::optional<Error> Try(const std::vector<RowSet>& rows, const TakeBatch& take = {});
  std::vector<std::string> FindCulprits(std::vector<RowSet> rows);
  void SetAside(const std::vector<RowSet>& rows);
  using WithTheRest = std::function<std::vector<RowSet>(const RowSet&)>;
  void Sift(int input, const RowSet& rows, const WithTheRest& with_the_rest,
            const std::function<void(Computation::Failure)>& take);
  std::string Describe(int input, const RowSet& row) const;

  Computation& computation_;
  int threads_;
  Statement statement_;
  Statement::Rows last_;
  std::optional<TreeWalker> walker_;
};

}  // namespace headwater
