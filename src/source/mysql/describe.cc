#include "source/mysql/describe.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "source/table_request.h"

namespace headwater::mysql {
namespace {

using Names = std::vector<std::string>;

[[noreturn]] void Refuse(const std::string& message, const std::string& remedy) {
  throw Error(ErrorKind::kInput, message, remedy);
}

Names ColumnsOf(const UniqueIndex& index) {
  return index.parts | std::views::transform(&UniqueIndex::Part::column) | std::ranges::to<Names>();
}

std::string QuotedList(const Names& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + QuoteName(name);
  return list;
}

// Whether the table can be read in its order.
bool IsWhole(const UniqueIndex& index) {
  return index.is_visible && std::ranges::none_of(index.parts, &UniqueIndex::Part::is_prefix);
}

Names ChooseKey(const CatalogTable& table, const Names& requested) {
  if (!requested.empty()) return requested;
  const auto is_required = [&](const std::string& name) {
    return table.Find(name) != nullptr && !table.Find(name)->nullable;
  };
  for (const UniqueIndex& index : table.indexes) {
    if (std::ranges::all_of(ColumnsOf(index), is_required)) return ColumnsOf(index);
  }
  Refuse(std::format("{} has no primary key, nor a unique index on NOT NULL columns",
                     table.name.ToString()),
         std::format("Run: alter table {} add primary key (...);", QuoteName(table.name)));
}

const UniqueIndex& IndexBacking(const CatalogTable& table, const Names& key) {
  for (const UniqueIndex& index : table.indexes) {
    if (IsWhole(index) && std::ranges::all_of(ColumnsOf(index), [&](auto& name) {
          return std::ranges::contains(key, name);
        }))
      return index;
  }
  Refuse(std::format("no visible unique index on whole columns of {} backs the key ({})",
                     table.name.ToString(), QuotedList(key)),
         std::format("Name another `key` in the config, or run: alter table {} add unique ({});",
                     QuoteName(table.name), QuotedList(key)));
}

void CheckKeyColumn(const CatalogTable& table, const Column& column) {
  const std::string title =
      std::format("key column {} of {}", QuoteIdentifier(column.name), table.name.ToString());
  if (column.nullable)
    Refuse(title + " may be null", "Make it NOT NULL, or name another `key` in the config.");
  if (column.type.field() == FieldType::kSet ||
      std::ranges::any_of(column.type.labels,
                          std::bind_front(&ColumnType::MayMisspell, &column.type))) {
    Refuse(title + " is a SET, or an ENUM with a label that the catalog cannot spell",
           "Name another `key` in the config.");
  }
}

void CheckReadable(Server& server, const TableName& table) {
  try {
    // To run it would wait for whoever holds LOCK TABLES.
    server.connection.Execute("prepare probe from " +
                              QuoteLiteral("select * from " + QuoteName(table)));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInput) {
      throw Error(ErrorKind::kConfig, std::format("table {} does not exist", table.ToString()),
                  "Correct `table` in the config. Upper and lower case differ.");
    }
    if (error.kind() != ErrorKind::kConfig) throw;
    const std::string account = server.connection.Account();
    throw Error(ErrorKind::kConfig,
                std::format("permission denied: {} may not select from {}, or it does not exist",
                            account, table.ToString()),
                std::format("Run: grant select on {} to {};", QuoteName(table), account));
  }
}

void CheckIsLogged(Server& server, const TableName& table) {
  const std::vector<std::string> status = server.ReadLogStatus();
  const auto lists = [&](const std::string& list) {
    return ("," + list + ",").contains("," + table.schema + ",");
  };
  if (status[2].empty() ? lists(status[3]) : !lists(status[2])) {
    Refuse(
        std::format("the server's binlog leaves out the schema {}", QuoteIdentifier(table.schema)),
        "Mend binlog-do-db or binlog-ignore-db in its options, then restart it.");
  }
}

void CheckImagesHave(Server& server, const CatalogTable& table, const Names& key) {
  const Names primary = ChooseKey(table, {});
  if (std::ranges::all_of(key, [&](auto& name) { return std::ranges::contains(primary, name); }) ||
      server.connection.Value("select @@global.binlog_row_image") != "MINIMAL")
    return;
  Refuse(std::format("with binlog_row_image = MINIMAL, the binlog names the rows of {} by ({}) "
                     "alone, and not by the config's key",
                     table.name.ToString(), QuotedList(primary)),
         "Remove `key` from the config, or run: set persist binlog_row_image = 'FULL';");
}

Names AllColumns(const CatalogTable& table) {
  return table.columns | std::views::transform(&Column::name) | std::ranges::to<Names>();
}

}  // namespace

void CheckStorageAndKey(const CatalogTable& table, const Names& requested_key) {
  const std::string name = table.name.ToString();
  if (table.engine.empty())
    Refuse(name + " is a view, and its changes are not in the log",
           "Follow the tables that it reads instead.");
  if (table.engine != "InnoDB") {
    Refuse(std::format("{} is stored by {}, which has no transactions that Headwater knows", name,
                       table.engine),
           std::format("Run: alter table {} engine = InnoDB;", QuoteName(table.name)));
  }
  for (const Column& column : table.columns) {
    if (!column.type.is_known())
      Refuse(std::format("column {} of {} has the unknown type {}", QuoteIdentifier(column.name),
                         name, column.type.name),
             "Upgrade Headwater.");
  }
  const Names key = ChooseKey(table, requested_key);
  CheckKeyNames(name, key, AllColumns(table));
  for (const std::string& column : key) CheckKeyColumn(table, *table.Find(column));
  IndexBacking(table, key);
}

Shape DescribeShape(Server& server, const TableRequest& request) {
  std::optional<CatalogTable> table;
  do {
    CheckReadable(server, request.table);
    table = ReadCatalogTable(server.connection, request.table, !server.logs_cascades);
  } while (!table || table->columns.empty());  // It was dropped just then.
  CheckStorageAndKey(*table, request.key);
  CheckIsLogged(server, table->name);

  const Names key = ChooseKey(*table, request.key);
  CheckImagesHave(server, *table, key);
  Shape shape{.table = *std::move(table)};
  shape.key_index = IndexBacking(shape.table, key).name;
  for (Column& column : shape.table.columns) {
    column.id = ++shape.last_id;
    if (IsRead(request, key, column.name)) shape.read.push_back(column.id);
  }
  for (const std::string& name : key) shape.key.push_back(shape.table.Find(name)->id);
  return shape;
}

std::shared_ptr<const SourceTable> PlanReads(Server& server, Shape shape,
                                             const TableRequest& request) {
  auto table = std::make_shared<SourceTable>();
  table->name = shape.table.name.ToString();
  for (const Column& column : shape.table.columns) {
    if (!std::ranges::contains(shape.read, column.id)) continue;
    const bool as_text = request.as_text.contains(column.name);
    const std::string& charset = column.type.charset;
    const bool is_key = std::ranges::contains(shape.key, column.id);
    table->columns.push_back(
        {column, as_text,
         charset.empty() ? nullptr
                         : Charset::Find(charset, server.connection, /*is_exact=*/is_key)});
    table->schema.fields.push_back({column.name, LakeType(column.type, as_text), is_key});
  }
  for (const int64_t id : shape.key)
    table->schema.key.push_back(std::ranges::find(table->columns, id, &Column::id) -
                                table->columns.begin());
  for (const UniqueIndex::Part& part :
       std::ranges::find(shape.table.indexes, shape.key_index, &UniqueIndex::name)->parts)
    table->order.push_back({*table->schema.Find(part.column), part.descends});
  table->shape = std::move(shape);
  return table;
}

TableDescription DescriptionOf(const SourceTable& table) {
  TableDescription description{.schema = table.schema,
                               .all_columns = AllColumns(table.shape.table)};
  for (const SourceColumn& column : table.columns) description.column_ids[column.name] = column.id;
  for (const Cascade& cascade : table.shape.table.cascades) {
    description.notices.push_back(
        std::format("a foreign key passes {} in {} on to {} with no row in the binlog, so each has "
                    "that table copied again",
                    !cascade.on_delete          ? "changes of key"
                    : cascade.on_update.empty() ? "deletes"
                                                : "deletes and changes of key",
                    cascade.parent.ToString(), table.name));
  }
  return description;
}

}  // namespace headwater::mysql
