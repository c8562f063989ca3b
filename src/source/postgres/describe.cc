#include "source/postgres/describe.h"

#include <algorithm>
#include <format>
#include <utility>

#include "source/postgres/column_types.h"
#include "source/postgres/publication.h"
#include "source/postgres/table_rules.h"

namespace headwater::postgres {
namespace {

// A copy reads each partition by its own name, which takes rights on it.
void CheckReadRights(Connection& connection, const CatalogTable& table, bool with_partitions) {
  std::string oids = std::to_string(table.self().oid);
  for (const CatalogRelation& relation : table.relations) {
    if (with_partitions && relation.kind == "r") oids += std::format(",{}", relation.oid);
  }
  const Result rights = connection.Query(R"(
    select oid::regclass, relnamespace::regnamespace, quote_ident(current_user),
           has_schema_privilege(relnamespace, 'usage'), has_table_privilege(oid, 'select'),
           row_security_active(oid)
    from pg_class where oid = any ($1::oid[]) order by oid)",
                                         {{"{" + oids + "}"}});
  std::string grants;
  for (int row = 0; row < rights.rows(); ++row) {
    const std::string_view user = rights.View(row, 2);
    const std::string usage =
        std::format(" grant usage on schema {} to {};", rights.View(row, 1), user);
    if (!rights.Bool(row, 3) && !grants.contains(usage)) grants += usage;
    if (!rights.Bool(row, 4)) {
      grants += std::format(" grant select on {} to {};", rights.View(row, 0), user);
    }
    if (rights.Bool(row, 5)) {
      throw Error(
          ErrorKind::kConfig,
          std::format("row security on {} may hide rows from {}", rights.View(row, 0), user),
          std::format("Run: alter role {} bypassrls;", user));
    }
  }
  if (!grants.empty()) {
    throw Error(ErrorKind::kConfig,
                std::format("permission denied: {} may not select from {}", rights.View(0, 2),
                            table.self().name),
                "Run:" + grants);
  }
}

void CheckPublishable(Connection& connection, const SourceOptions& options,
                      const CatalogTable& table) {
  CheckPublication(table, options.publication);
  if (table.publication.holds_table()) return;
  CheckSafeToPublish(table, options.publication, connection.major_version());
  CheckMayPublish(connection, options, table);
}

std::vector<std::string> Notices(const CatalogTable& table, const TableRequest& request) {
  const std::string& name = table.self().name;
  std::vector<std::string> notices;
  for (const CatalogColumn& column : table.columns) {
    if (request.wants && !request.wants(column.name)) continue;
    if (!column.generated.empty()) {
      notices.push_back(std::format("column {} of {} is generated, so it is left out",
                                    QuoteIdentifier(column.name), name));
    } else if (!IsPublished(table, column)) {
      notices.push_back(std::format("column {} of {} is not in the publication, so it is left out",
                                    QuoteIdentifier(column.name), name));
    }
  }
  if (table.has_heirs) {
    notices.push_back(std::format(
        "other tables inherit from {}, and their rows are left out unless each is followed by its "
        "own name",
        name));
  }
  if (table.self().is_partitioned() && std::ranges::none_of(table.indexes, [](const auto& index) {
        return index.primary && index.immediate;
      })) {
    notices.push_back(std::format(
        "{} has no primary key to hand down, so updates to a new partition fail until it is given "
        "a replica identity",
        name));
  }
  return notices;
}

SourceTable PlanReads(Connection& connection, const SourceOptions& options,
                      const TableRequest& request, const CatalogTable& catalog,
                      const std::vector<std::string>& key) {
  SourceTable table{.oid = catalog.self().oid,
                    .name = catalog.self().name,
                    .partitioned = catalog.self().is_partitioned(),
                    .columns = ResolveColumns(connection, ColumnsToRead(catalog, request, key)),
                    .row_filter = ReadRowFilter(connection, options.publication, catalog)};
  for (SourceColumn& column : table.columns) {
    column.type.as_text = request.as_text.contains(column.name);
    table.schema.fields.push_back({.name = column.name,
                                   .type = LakeType(column.type),
                                   .required = std::ranges::contains(key, column.name)});
  }
  for (const std::string& name : key) table.schema.key.push_back(*table.schema.Find(name));
  return table;
}

}  // namespace

CatalogTable FindTable(Connection& connection, const SourceOptions& options,
                       const TableName& name) {
  std::optional<CatalogTable> table = ReadCatalogTable(connection, name, options.publication);
  if (!table) {
    throw Error(ErrorKind::kConfig,
                std::format("table {} does not exist in database {}", name.ToString(),
                            QuoteIdentifier(connection.database())),
                "Correct `table` in the config. Upper and lower case differ.");
  }
  return *std::move(table);
}

DescribedTable DescribeTable(Connection& connection, const SourceOptions& options,
                             const TableRequest& request, CatalogTable catalog, bool to_copy) {
  CheckStorage(catalog);
  std::vector<std::string> key = ChooseKey(catalog, request.key);
  CheckKey(catalog, key);
  CheckReadRights(connection, catalog, to_copy);
  CheckPublishable(connection, options, catalog);

  SourceTable table = PlanReads(connection, options, request, catalog, key);
  TableDescription description{.schema = table.schema, .notices = Notices(catalog, request)};
  for (const CatalogColumn& column : catalog.columns)
    description.all_columns.push_back(column.name);
  for (const SourceColumn& column : table.columns)
    description.column_ids[column.name] = column.number;
  return {std::move(catalog), std::move(key), std::move(table), std::move(description)};
}

}  // namespace headwater::postgres
