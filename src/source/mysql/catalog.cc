#include "source/mysql/catalog.h"

#include <algorithm>
#include <format>

#include "source/mysql/cascades.h"

namespace headwater::mysql {
namespace {

// The catalog's text of other defaults is not the value's.
bool IsPlainDefault(const ColumnType& type, std::string_view text) {
  switch (type.family()) {
    case Family::kInteger:
    case Family::kDate:
    case Family::kDatetime:
      return true;
    case Family::kDecimal:
      return !type.is_unsigned;
    case Family::kText:
    case Family::kEnum:
      return (type.charset.starts_with("utf8") || type.charset == "latin1" ||
              type.charset == "ascii") &&
             std::ranges::all_of(
                 text, [](char c) { return c >= ' ' && c <= '~' && c != '?' && c != '\\'; });
    default:
      return false;
  }
}

Column ColumnOf(const Row& row) {
  enum {
    kName,
    kType,
    kDefinition,
    kSize,
    kScale,
    kCharset,
    kCollation,
    kNullable,
    kExtra,
    kExpression,
    kDefault
  };
  const std::string_view definition = row.View(kDefinition);
  const std::string_view extra = row.View(kExtra);
  Column column{.name = row.Text(kName),
                .type = {.name = row.Text(kType),
                         .size = row.Int(kSize),
                         .scale = row.Int(kScale),
                         .charset = row.Text(kCharset),
                         .collation = row.Text(kCollation)},
                .nullable = row.View(kNullable) == "YES",
                .is_computed = extra.contains("auto_increment") || !row.View(kExpression).empty(),
                .expression = row.Text(kExpression)};
  if (definition.contains('\'')) {
    column.type.labels = ParseLabels(definition);
  } else {
    column.type.is_unsigned = definition.contains("unsigned");
  }
  if (column.is_computed || extra.contains("DEFAULT_GENERATED") || !column.type.is_known())
    return column;
  if (row.IsNull(kDefault)) {
    if (column.nullable) column.default_kind = Column::Default::kNull;
  } else if (IsPlainDefault(column.type, row.View(kDefault))) {
    column.default_kind = Column::Default::kText;
    column.default_text = row.Text(kDefault);
  }
  return column;
}

std::vector<UniqueIndex> ReadIndexes(Connection& connection, const TableName& table) {
  std::vector<UniqueIndex> indexes;
  // Without a primary key, the server takes a unique index for one, and marks its columns.
  connection.ForEachRow(
      std::format(R"(
    select index_name, column_name, collation, sub_part, is_visible
    from information_schema.statistics where non_unique = 0 and {0}
    order by index_name != 'PRIMARY',
      min(column_name in (select column_name from information_schema.columns
                          where column_key = 'PRI' and {0})) over (partition by index_name) desc,
      index_name, seq_in_index)",
                  IsTableSql(table)),
      [&](const Row& row) {
        if (indexes.empty() || indexes.back().name != row.View(0))
          indexes.push_back({.name = row.Text(0), .is_visible = row.View(4) == "YES"});
        indexes.back().parts.push_back({row.Text(1), row.View(2) == "D", !row.IsNull(3)});
      });
  return indexes;
}

}  // namespace

const Column* CatalogTable::Find(const std::string& column) const {
  const auto found = std::ranges::find(columns, column, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

std::string IsTableSql(const TableName& table) {
  return std::format("table_schema = {} and table_name = {}", QuoteLiteral(table.schema),
                     QuoteLiteral(table.name));
}

std::optional<CatalogTable> ReadCatalogTable(Connection& connection, const TableName& name,
                                             bool with_cascades) {
  std::optional<CatalogTable> table;
  connection.ForEachRow(
      "select table_schema, table_name, engine from information_schema.tables where " +
          IsTableSql(name),
      [&](const Row& row) { table = {{row.Text(0), row.Text(1)}, row.Text(2)}; });
  if (!table) return table;
  connection.ForEachRow(
      R"(select column_name, data_type, column_type, coalesce(character_octet_length, numeric_precision),
                coalesce(datetime_precision, numeric_scale), character_set_name, collation_name, is_nullable,
                extra, generation_expression, column_default
         from information_schema.columns where )" +
          IsTableSql(name) + " order by ordinal_position",
      [&](const Row& row) { table->columns.push_back(ColumnOf(row)); });
  table->indexes = ReadIndexes(connection, name);
  if (with_cascades) table->cascades = ReadCascades(connection, table->name);
  return table;
}

std::vector<TableName> ListCatalogTables(Connection& connection) {
  std::vector<TableName> tables;
  connection.ForEachRow(R"(
    select table_schema, table_name from information_schema.tables
    where table_type = 'BASE TABLE' and table_schema not in ('mysql', 'sys', 'performance_schema')
      and convert(table_name using utf8mb4) not regexp '^_.+_(gho|ghc|ghk|del|new|old)$')",
                        [&](const Row& row) { tables.push_back({row.Text(0), row.Text(1)}); });
  std::ranges::sort(tables);
  return tables;
}

std::set<Indirection> ListIndirections(Connection& connection) {
  std::set<Indirection> found;
  for (const char* sql :
       {"select table_schema, table_name, 0 from information_schema.views where table_schema != "
        "'sys'",
        "select event_object_schema, event_object_table, 1 from information_schema.triggers",
        "select routine_schema, routine_name, 0 from information_schema.routines "
        "where routine_type = 'FUNCTION'"}) {
    connection.ForEachRow(
        sql, [&](const Row& row) { found.insert({{row.Text(0), row.Text(1)}, row.Int(2) != 0}); });
  }
  return found;
}

}  // namespace headwater::mysql
