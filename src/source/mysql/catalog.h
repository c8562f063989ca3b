#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/mysql/column_type.h"
#include "client/mysql/connection.h"
#include "model/table_name.h"
#include "source/mysql/statement.h"

namespace headwater::mysql {

struct Column {
  // What an insert that leaves it out stores, as far as that is plain to see.
  enum class Default { kUnknown, kNull, kText };

  int64_t id = 0;  // See TableDescription. The catalog has none, and Shape gives them.
  std::string name;
  ColumnType type;
  bool nullable = false;
  bool is_computed = false;  // Generated, or AUTO_INCREMENT.
  std::string expression;    // Of a generated one.
  Default default_kind = Default::kUnknown;
  std::string default_text;

  bool operator==(const Column& other) const = default;
};

struct UniqueIndex {
  struct Part {
    std::string column;  // Empty for an expression.
    bool descends = false;
    bool is_prefix = false;

    bool operator==(const Part& other) const = default;
  };

  std::string name;
  std::vector<Part> parts;
  bool is_visible = true;

  bool operator==(const UniqueIndex& other) const = default;
};

// Changes of another table's rows that foreign keys pass on to this one, with no row in the log.
struct Cascade {
  TableName parent;
  bool on_delete = false;
  std::set<size_t> on_update;  // The places of its columns.

  bool operator==(const Cascade& other) const = default;
};

struct CatalogTable {
  TableName name;
  std::string engine;  // Empty for a view.
  std::vector<Column> columns;
  std::vector<UniqueIndex> indexes;  // The primary key comes first.
  std::vector<Cascade> cascades;

  // Null if there is none of this very name.
  const Column* Find(const std::string& column) const;

  bool operator==(const CatalogTable& other) const = default;
};

// Nothing if the table does not exist, or the user may not see it. It waits for no lock.
std::optional<CatalogTable> ReadCatalogTable(Connection& connection, const TableName& name,
                                             bool with_cascades);

// The users' tables, but for the shadows that gh-ost and pt-online-schema-change work in.
std::vector<TableName> ListCatalogTables(Connection& connection);

std::set<Indirection> ListIndirections(Connection& connection);

// A condition on a view of information_schema.
std::string IsTableSql(const TableName& table);

}  // namespace headwater::mysql
