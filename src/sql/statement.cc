#include "sql/statement.h"

#include <arrow/api.h>
#include <nlohmann/json.hpp>

#include <format>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "model/columns.h"
#include "model/conversion.h"
#include "sql/macros.h"
#include "sql/references.h"
#include "sql/types.h"

namespace headwater {
namespace {

auto At(const SqlText& sql, const auto& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConfig && error.kind() != ErrorKind::kInput) throw;
    throw Error(ErrorKind::kConfig, error.what(), error.remedy()).About(sql.place);
  }
}

enum class Outside { kCalled, kNull };

// Returns the errors of the statements that it has passed over, since they name what is not there.
// That is no fault of a macro that reads a table, if the SQL does not use it.
std::vector<std::pair<Macro, Error>> DefineFunctions(Database& database, const Functions& functions,
                                                     Outside outside) {
  for (TextFunction function : functions.outside) {
    if (outside == Outside::kNull) function.call = nullptr;
    database.AddFunction(std::move(function));
  }
  std::vector<std::pair<Macro, Error>> passed;
  for (const SqlText& file : functions.macros) {
    for (const std::string& statement : SplitStatements(database, file.text)) {
      try {
        At(file, [&] { database.Execute(statement); });
      } catch (const Error& error) {
        if (!std::string_view(error.what()).contains("does not exist")) throw;
        passed.emplace_back(Macro::Read(database, statement).value(), error);
      }
    }
  }
  return passed;
}

// Also those of the macros that it uses, whose bodies are given by name.
References ReferencesOf(Database& database, const std::string& sql,
                        const std::multimap<std::string, std::string>& macros) {
  References references;
  references.Collect(nlohmann::json::parse(database.SyntaxTree(sql)));
  for (std::set<std::string> seen; seen != references.functions;) {
    seen = references.functions;
    for (const auto& [name, body] : macros) {
      if (seen.contains(name)) references.Collect(nlohmann::json::parse(database.SyntaxTree(body)));
    }
  }
  return references;
}

TableName GivenName(size_t number) { return {"_headwater", std::to_string(number)}; }

std::string Quoted(const TableName& table) {
  return std::format("memory.{}.{}", QuoteIdentifier(table.schema), QuoteIdentifier(table.name));
}

// Has `add` make each table, and returns the names that they got.
std::vector<TableName> AddTables(Database& database, const Select& select,
                                 const std::function<void(const TableName&, size_t)>& add) {
  std::vector<TableName> names;
  database.Execute("create schema _headwater");
  for (const Select::Table& table : select.tables) {
    database.Execute("create schema if not exists memory." + QuoteIdentifier(table.name.schema));
    const size_t number = names.size();
    add(names.emplace_back(table.view.empty() ? table.name : GivenName(number)), number);
    if (table.view.empty()) continue;
    database.Execute(std::format("create view {} as with given as (from {}) {}", Quoted(table.name),
                                 Quoted(names.back()), table.view));
  }
  return names;
}

// DuckDB gives a UUID as its text.
Type AsGiven(Type type) {
  if (type.kind == TypeKind::kUuid) return {TypeKind::kString};
  for (Field& child : type.children) child.type = AsGiven(child.type);
  return type;
}

std::shared_ptr<arrow::RecordBatch> InLakeTypes(const arrow::RecordBatch& rows,
                                                const Schema& schema) {
  arrow::ArrayVector columns;
  for (const auto& [cells, field] : std::views::zip(rows.columns(), schema.fields)) {
    const Type given = AsGiven(field.type);
    columns.push_back(
        Convert(Ok(cells->View(ToArrow(given))), given, field.type, /*is_key=*/false));
  }
  return arrow::RecordBatch::Make(ToArrow(schema), rows.num_rows(), std::move(columns));
}

}  // namespace

std::string Joined(const std::vector<std::string>& items, std::string_view separator) {
  return items | std::views::join_with(separator) | std::ranges::to<std::string>();
}

TableNamer::TableNamer(const Functions& functions) {
  for (const SqlText& file : functions.macros) {
    for (const std::string& statement : SplitStatements(database_, file.text)) {
      if (auto macro = At(file, [&] { return Macro::Read(database_, statement); }))
        macros_.emplace(std::move(macro->name), std::move(macro->body));
    }
  }
  DefineFunctions(database_, functions, Outside::kNull);
}

std::set<TableName> TableNamer::TablesOf(const SqlText& sql) {
  return At(sql, [&] {
    const auto tree = nlohmann::json::parse(database_.SyntaxTree(sql.text));
    if (tree.value("error_type", "") == "parser") database_.Prepare(sql.text);
    if (tree.value("error", false) || tree.at("statements").size() != 1)
      throw Error(ErrorKind::kConfig, "it is not one SELECT",
                  "Give exactly one, and list the values of a PIVOT with IN.");
    return ReferencesOf(database_, sql.text, macros_).tables;
  });
}

BoundSelect Bind(const Select& select) {
  Database database;
  // Real ones, so that the plan names only the columns that are used.
  const auto tables = AddTables(database, select, [&](const TableName& name, size_t number) {
    std::vector<std::string> columns;
    for (const Field& field : select.tables[number].columns.fields)
      columns.push_back(std::format("{} {}", QuoteIdentifier(field.name), SqlType(field.type)));
    database.Execute(std::format("create table {} ({})", Quoted(name), Joined(columns)));
  });
  const auto passed = DefineFunctions(database, select.functions, Outside::kNull);
  std::multimap<std::string, std::string> bodies;
  for (const Macro& macro : passed | std::views::keys) bodies.emplace(macro.name, macro.body);
  const References used =
      passed.empty() ? References() : ReferencesOf(database, select.sql.text, bodies);
  for (const auto& [macro, error] : passed) {
    if (used.functions.contains(macro.name)) throw Error(error);
  }
  return At(select.sql, [&] {
    return BoundSelect{database.Prepare(select.sql.text).Columns(), database.Plan(select.sql.text),
                       tables};
  });
}

Statement::Rows Statement::RowsOf(arrow::RecordBatchVector batches) {
  return [batches = std::move(batches)](size_t part, size_t parts, std::span<const int> columns) {
    return [batches, at = part, parts,
            wanted = std::vector(columns.begin(), columns.end())]() mutable {
      return at < batches.size() ? Ok(batches[std::exchange(at, at + parts)]->SelectColumns(wanted))
                                 : nullptr;
    };
  };
}

Statement::Statement(const Select& select, const DatabaseOptions& options) : database_(options) {
  const size_t parts = options.threads == 1 ? 1 : 4 * options.threads;
  AddTables(database_, select, [&](const TableName& name, size_t number) {
    const Select::Table& table = select.tables[number];
    database_.AddTable(name, {.schema = table.columns,
                              .parts = parts,
                              .rows = table.rows,
                              .open = [tables = tables_, number, parts](size_t part, auto columns) {
                                return tables->at(number)(part, parts, columns);
                              }});
  });
  DefineFunctions(database_, select.functions, Outside::kCalled);
  columns_ = database_.Prepare(select.sql.text).Columns();
  // A view, since the text may end in a semicolon or a comment.
  database_.Execute("create view _headwater.result as " + select.sql.text);
  std::vector<std::string> casts;
  casts.reserve(columns_.fields.size());
  for (const Field& field : columns_.fields)
    casts.push_back(std::format("cast(#{} as {})", casts.size() + 1, SqlType(field.type)));
  sql_ = std::format("select {} from ({})", Joined(casts),
                     select.around.empty() ? "from _headwater.result" : select.around);
  if (select.functions.outside.empty()) query_ = database_.Prepare(sql_);
}

TableScan::NextBatch Statement::Run(std::vector<Rows> tables) {
  *tables_ = std::move(tables);
  return [next = (query_ ? *query_ : database_.Prepare(sql_)).Run().next, columns = columns_] {
    const auto rows = next();
    return rows ? InLakeTypes(*rows, columns) : nullptr;
  };
}

std::shared_ptr<arrow::RecordBatch> Statement::RunWhole(std::vector<Rows> tables) {
  const TableScan::NextBatch next = Run(std::move(tables));
  arrow::RecordBatchVector batches;
  while (auto rows = next()) batches.push_back(std::move(rows));
  return batches.empty() ? Ok(arrow::RecordBatch::MakeEmpty(ToArrow(columns_)))
                         : Concatenate(batches);
}

}  // namespace headwater
