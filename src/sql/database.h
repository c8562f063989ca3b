#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "model/schema.h"
#include "model/table_name.h"

namespace headwater {

// The rows behind a table that SQL can read.
struct TableScan {
  using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;

  Schema schema;
  size_t parts = 1;
  std::optional<int64_t> rows;  // An estimate, by which joins are ordered.

  // Called once for each part whenever a query reads the table, from any thread. `columns` index
  // `schema`. The function it returns yields batches of just those columns, then null, to threads
  // that take turns. What either throws reaches the query's caller unchanged.
  std::function<NextBatch(size_t part, std::span<const int> columns)> open;
};

// A function that is not SQL, from texts to a struct of texts. Any null gives null.
struct TextFunction {
  static constexpr std::string_view kPrefix = "headwater_outside_";

  std::string name;  // It begins with the prefix.
  size_t parameters = 1;
  std::vector<std::string> fields;

  // Gives a row or null for each row of arguments, from any thread. See text_row.h. What it throws
  // reaches the query's caller unchanged. If it is not set, all results are null.
  std::function<std::vector<std::optional<std::string>>(std::span<const std::string>)> call;
};

// The result of a query, computed as it is read.
struct QueryResult {
  std::shared_ptr<arrow::Schema> schema;  // In DuckDB's Arrow types, in which a UUID is its text.

  // A batch that is not empty, or null at the end. Throws like PreparedQuery::Run.
  std::function<std::shared_ptr<arrow::RecordBatch>()> next;
};

struct DatabaseSession;

class PreparedQuery {
 public:
  // Reads the tables afresh, and ends any earlier result of the same database. A table of one part
  // keeps its order unless the query gives another. A failure of the SQL is an input error with
  // DuckDB's message, which may quote a cell.
  QueryResult Run() const;

  // In the types that would store them. Throws a config error for a column that none can.
  Schema Columns() const;

 private:
  friend class Database;
  struct State;
  explicit PreparedQuery(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

struct DatabaseOptions {
  int threads = 1;
  int64_t memory_limit = 256 * kMiB;

  // It spills to a folder of its own in there. If it is empty, nothing spills.
  std::filesystem::path spill_dir;

  bool keeps_order = true;  // Where the SQL asks for none. It costs memory with several threads.
};

// An in-memory DuckDB, in UTC, whose SQL can reach no file, network, extension or setting. One
// thread uses it. Its queries and their results may outlive it.
class Database {
 public:
  explicit Database(const DatabaseOptions& options = {});

  // Adds the view schema.name; one in schema "main" needs no qualifier. DuckDB ignores case, so a
  // column whose name differs from an earlier one's only by case gets the suffix "_1", "_2"...
  void AddTable(const TableName& name, TableScan scan);

  // DuckDB calls it already in Prepare if its argument is a constant.
  void AddFunction(TextFunction function);

  // The bound plan of a SELECT, not optimized, as the JSON of DuckDB's json_serialize_plan.
  std::string Plan(std::string_view sql);

  // The first column of a query, which is text and never null.
  std::vector<std::string> Texts(const std::string& sql);

  // The syntax tree of SELECT statements, as the JSON of DuckDB's json_serialize_sql. It has
  // "error": true for a syntax error or another kind of statement. Nothing is bound or run.
  std::string SyntaxTree(std::string_view sql);

  // Takes one statement. Throws a config error with DuckDB's explanation.
  PreparedQuery Prepare(const std::string& sql);

  // Takes any statements. Throws like PreparedQuery::Run.
  void Execute(const std::string& sql);

 private:
  std::shared_ptr<DatabaseSession> session_;
};

std::string StringLiteral(std::string_view text);

// The functions whose result can differ for equal arguments, in lower case.
const std::set<std::string>& UnstableFunctions();

}  // namespace headwater
