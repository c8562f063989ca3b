#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/postgres/connection.h"
#include "model/table_name.h"

// What the system catalogs say about a table. A "version" is the id of the transaction that last
// wrote a catalog row, which betrays even a change that was undone since.
namespace headwater::postgres {

struct CatalogColumn {
  int number = 0;
  std::string name;
  uint32_t type = 0;
  int32_t modifier = -1;
  int dimensions = 0;
  bool not_null = false;
  std::string generated;  // Empty, "s" for stored or "v" for virtual.
  uint32_t version = 0;
  uint32_t default_oid = 0;
  bool defaults_old_rows = false;  // Rows from before it was added have a value for it.

  // The enum labels and composite types within its type, each with a text that changes when it is
  // redefined. Labels are values, so they appear by oid alone.
  std::map<std::string, std::string> type_parts;
};

// A unique index on plain columns that is valid and not partial.
struct CatalogIndex {
  std::string name;  // As SQL takes it.
  uint32_t oid = 0;
  uint32_t constraint_oid = 0;
  bool primary = false;
  bool identity = false;
  bool immediate = false;
  std::vector<std::string> columns;
};

// The table, or one of its partitions at any depth.
struct CatalogRelation {
  uint32_t oid = 0;
  std::string name;  // As SQL takes it, with its schema.
  std::string kind;  // pg_class.relkind
  bool logged = false;
  bool identity_full = false;
  std::vector<std::string> identity_columns;  // Empty if it is FULL, or there is none.
  uint32_t filenode = 0;
  uint32_t toast_oid = 0;
  uint32_t version = 0;
  uint32_t link_version = 0;  // Of the row that ties it to its parent.
  bool born_linked = false;   // Created as a partition, so the log has every row it ever had.
  std::vector<std::string> defaulted_columns;  // Of a partition: see `defaults_old_rows`.

  bool is_partitioned() const { return kind == "p"; }
};

// An entry of the publication that takes in the table.
struct CatalogMembership {
  std::string version;
  bool of_ancestor = false;
  bool of_schema = false;
  bool filtered = false;
  std::vector<int> columns;  // Empty for all.
};

struct CatalogPublication {
  std::string version;  // Empty if it does not exist.
  bool all_tables = false;
  bool all_operations = false;
  bool via_root = false;
  bool stored_columns = false;  // It publishes stored generated columns.
  std::vector<CatalogMembership> memberships;

  bool exists() const { return !version.empty(); }
  bool holds_table() const { return all_tables || !memberships.empty(); }

  // The entry that names the table itself, or null.
  const CatalogMembership* own_entry() const;
};

struct CatalogTable {
  std::string schema;
  std::string name;
  bool is_partition = false;
  bool has_heirs = false;  // Other tables inherit from it, and are not its partitions.
  int last_number = 0;     // Of its columns, dropped ones too.
  std::vector<CatalogColumn> columns;
  std::vector<CatalogIndex> indexes;       // The primary key, then the identity, then the rest.
  std::vector<CatalogRelation> relations;  // The table itself comes first.
  CatalogPublication publication;

  const CatalogRelation& self() const { return relations.front(); }
  const CatalogColumn* FindColumn(std::string_view column) const;
};

// An SQL expression for the table whose oid is `wanted.oid`, and for its place in the publication
// named by $1. It is null if there is no such table, and takes no lock on one.
std::string CatalogTableSql(int major_version);

CatalogTable ParseCatalogTable(std::string_view json);

// Makes a session fit for catalog queries. Call it once, before ReadCatalogTable.
void PrepareForCatalog(Connection& connection);

std::optional<CatalogTable> ReadCatalogTable(Connection& connection, const TableName& table,
                                             const std::string& publication);

// The users' logged tables, without partitions and what belongs to extensions.
std::vector<TableName> ListCatalogTables(Connection& connection);

}  // namespace headwater::postgres
