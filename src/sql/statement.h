#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/schema.h"
#include "model/table_name.h"
#include "sql/database.h"

namespace headwater {

// SQL, and how errors say where it stands: "headwater.yaml:12: tables.a.b.sql".
struct SqlText {
  std::string place;
  std::string text;
};

struct Functions {
  std::vector<TextFunction> outside;
  std::vector<SqlText> macros;  // Statements that create them.
};

// A SELECT, with the functions and the tables that it may use.
struct Select {
  struct Table {
    TableName name;
    Schema columns;
    std::optional<int64_t> rows;  // An estimate, by which joins are ordered.

    // If set, the SQL sees this query under the table's name. It reads the table as `given`.
    std::string view;
  };

  SqlText sql;
  Functions functions;
  std::vector<Table> tables;

  // If set, a Statement runs this, which has the same columns and reads `sql` as _headwater.result.
  std::string around;
};

// Finds the tables that SQL names, itself or through macros. It needs no columns.
class TableNamer {
 public:
  // Throws a config error for a file of functions that DuckDB does not take.
  explicit TableNamer(const Functions& functions);

  // As References has them. Throws a config error unless it is one SELECT.
  std::set<TableName> TablesOf(const SqlText& sql);

 private:
  Database database_;
  std::multimap<std::string, std::string> macros_;  // Their bodies, by folded name.
};

struct BoundSelect {
  Schema columns;
  std::string plan;               // As Database::Plan gives it.
  std::vector<TableName> tables;  // What that calls them.
};

// Throws a config error that has the place and the line.
BoundSelect Bind(const Select& select);

// Runs a Select again and again, each time on other rows. One thread uses it.
class Statement {
 public:
  // Is called whenever the table is read, once for each of so many parts. See TableScan::open.
  using Rows =
      std::function<TableScan::NextBatch(size_t part, size_t parts, std::span<const int> columns)>;

  // For batches that have all the table's columns.
  static Rows RowsOf(arrow::RecordBatchVector batches);

  explicit Statement(const Select& select, const DatabaseOptions& options = {});

  const Schema& columns() const { return columns_; }

  // Takes each table's rows, and gives batches of ToArrow(columns()), then null. It ends any
  // earlier result. Both throw like PreparedQuery::Run.
  TableScan::NextBatch Run(std::vector<Rows> tables);

  // Likewise, in one batch.
  std::shared_ptr<arrow::RecordBatch> RunWhole(std::vector<Rows> tables);

 private:
  std::shared_ptr<std::vector<Rows>> tables_ = std::make_shared<std::vector<Rows>>();
  Database database_;
  Schema columns_;
  std::string sql_;
  std::optional<PreparedQuery> query_;  // Unless it could hold the result of an outside function.
};

// The items, with ", " or another separator between them.
std::string Joined(const std::vector<std::string>& items, std::string_view separator = ", ");

}  // namespace headwater
