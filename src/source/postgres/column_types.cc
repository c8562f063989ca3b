#include "source/postgres/column_types.h"

#include <algorithm>
#include <format>
#include <map>
#include <string>

#include "base/error.h"

namespace headwater::postgres {
namespace {

// Some types that are not arrays have an element type too, such as point and int2vector.
constexpr const char* kTypesSql = R"(
  with recursive needed(oid) as (
    select unnest($1::oid[])
    union
    select unnest(array[y.typbasetype, y.typelem]) from needed join pg_type y using (oid))
  select y.oid, y.typbasetype,
         (select e.oid from pg_type e where e.oid = y.typelem and e.typarray = y.oid),
         y.typtypmod, y.typndims, y.typtype = 'e', y.typdelim, format_type(y.oid, -1),
         coalesce((select min(oprnamespace::regnamespace::text) from pg_operator
                   where oprname = '=' and oprleft = y.oid and oprright = y.oid
                     and oprnamespace = y.typnamespace), 'pg_catalog')
  from needed join pg_type y using (oid))";

struct TypeRow {
  uint32_t domain_of = 0;
  uint32_t array_of = 0;
  int32_t modifier = -1;
  int dimensions = 0;
  bool is_enum = false;
  char delimiter = ',';
  std::string name;
  std::string equality_schema;
};

using Types = std::map<uint32_t, TypeRow>;

Types ReadTypes(Connection& connection, std::span<const CatalogColumn> columns) {
  std::string oids;
  for (const CatalogColumn& column : columns) {
    oids += std::format("{}{}", oids.empty() ? "" : ",", column.type);
  }
  const Result found = connection.Query(kTypesSql, {{"{" + oids + "}"}});
  Types types;
  for (int row = 0; row < found.rows(); ++row) {
    types[found.Int(row, 0)] = {.domain_of = static_cast<uint32_t>(found.Int(row, 1)),
                                .array_of = static_cast<uint32_t>(found.Int(row, 2)),
                                .modifier = static_cast<int32_t>(found.Int(row, 3)),
                                .dimensions = static_cast<int>(found.Int(row, 4)),
                                .is_enum = found.Bool(row, 5),
                                .delimiter = found.Text(row, 6)[0],
                                .name = found.Text(row, 7),
                                .equality_schema = found.Text(row, 8)};
  }
  return types;
}

// Moves `type` down to what its domains are made of, taking on what they declare.
const TypeRow& StripDomains(const Types& types, ColumnType& type) {
  while (true) {
    const auto found = types.find(type.oid);
    if (found == types.end()) {
      throw Error(ErrorKind::kTransient, "a column's type was dropped while we looked it up");
    }
    const TypeRow& row = found->second;
    if (row.domain_of == 0) return row;
    type.oid = row.domain_of;
    if (type.modifier == -1) type.modifier = row.modifier;
    if (type.dimensions == 0) type.dimensions = row.dimensions;
  }
}

SourceColumn Resolve(const Types& types, const CatalogColumn& column) {
  ColumnType type{.oid = column.type, .modifier = column.modifier, .dimensions = column.dimensions};
  const TypeRow& base = StripDomains(types, type);
  const uint32_t base_oid = type.oid;
  if (base.array_of == 0) {
    type.dimensions = 0;
    type.is_enum = base.is_enum;
  } else {
    type.oid = base.array_of;
    type.dimensions = std::max(type.dimensions, 1);
    const TypeRow& element = StripDomains(types, type);
    type.is_enum = element.is_enum;
    type.delimiter = element.delimiter;
  }
  return {.name = column.name,
          .type = type,
          .number = column.number,
          .declared_oid = column.type,
          .base_oid = base_oid,
          .base_name = base.name,
          .equality_schema = base.equality_schema};
}

}  // namespace

std::vector<SourceColumn> ResolveColumns(Connection& connection,
                                         std::span<const CatalogColumn> columns) {
  const Types types = ReadTypes(connection, columns);
  std::vector<SourceColumn> resolved;
  for (const CatalogColumn& column : columns) resolved.push_back(Resolve(types, column));
  return resolved;
}

bool CanSendBinary(Connection& connection) {
  const Result found = connection.Execute(R"(
    with recursive textual(oid) as (
      select oid from pg_type where typsend = 0 and typtype = 'b'
      union
      select y.oid from textual join pg_type y on textual.oid in (y.typelem, y.typbasetype))
    select from pg_attribute
    where attrelid >= 16384 and atttypid = any (array(select oid from textual)) limit 1)");
  return found.rows() == 0;
}

}  // namespace headwater::postgres
