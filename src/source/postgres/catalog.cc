#include "source/postgres/catalog.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

namespace headwater::postgres {
namespace {

// In these fragments `t` is the table's row of pg_class. Oids below 16384 are the system's own.

constexpr std::string_view kColumnsSql = R"(
  select json_agg(json_build_object(
    'number', a.attnum, 'name', a.attname, 'type', a.atttypid::int8, 'modifier', a.atttypmod,
    'dimensions', a.attndims, 'not_null', a.attnotnull, 'generated', a.attgenerated,
    'version', a.xmin::text::int8, 'defaults_old_rows', a.atthasmissing,
    'default_oid', case when a.atthasdef then (
      select d.oid::int8 from pg_attrdef d where d.adrelid = t.oid and d.adnum = a.attnum) end,
    'type_parts', case when a.atttypid >= 16384 then (
      with recursive within(oid) as (
        select a.atttypid
        union
        select part.oid from within join pg_type y on y.oid = within.oid, lateral (
          values (y.typbasetype), (y.typelem)
          union all select atttypid from pg_attribute where attrelid = y.typrelid and attnum > 0
          union all select rngsubtype from pg_range where rngtypid = y.oid
          union all select rngsubtype from pg_range where rngmultitypid = y.oid) part(oid)
        where part.oid >= 16384)
      select json_object_agg(part.id, part.definition) from within, lateral (
        select 'label ' || e.oid, e.xmin::text from pg_enum e where e.enumtypid = within.oid
        union all
        select 'row ' || y.oid, string_agg(f.attnum || ':' || f.atttypid, ' ' order by f.attnum)
        from pg_type y join pg_attribute f on f.attrelid = y.typrelid and f.attnum > 0
        where y.oid = within.oid group by y.oid) part(id, definition)) end
    ) order by a.attnum)
  from pg_attribute a where a.attrelid = t.oid and a.attnum > 0 and not a.attisdropped)";

// The names of the key columns of the index `x`.
constexpr std::string_view kIndexColumnsSql = R"(
  select json_agg(a.attname order by place)
  from generate_series(0, x.indnkeyatts - 1) place
  join pg_attribute a on a.attrelid = x.indrelid and a.attnum = x.indkey[place])";

constexpr std::string_view kIndexesSql = R"(
  select json_agg(json_build_object(
    'name', (select quote_ident(relname) from pg_class where oid = x.indexrelid),
    'oid', x.indexrelid::int8,
    'constraint_oid', (select min(oid::int8) from pg_constraint
                       where conrelid = t.oid and conindid = x.indexrelid and contype in ('p', 'u')),
    'primary', x.indisprimary, 'identity', x.indisreplident, 'immediate', x.indimmediate,
    'columns', ({})
    ) order by x.indisprimary desc, x.indisreplident desc, x.indexrelid)
  from pg_index x
  where x.indrelid = t.oid and x.indisunique and x.indisvalid
    and x.indpred is null and x.indexprs is null)";

// ATTACH PARTITION updates every column's row in the command that writes the link. CREATE TABLE ...
// PARTITION OF writes them in an earlier command of the same transaction.
constexpr std::string_view kRelationsSql = R"(
  with recursive tree(oid, link_version, link_command) as (
    select t.oid, 0::int8, 0::int8
    union all
    select i.inhrelid, i.xmin::text::int8, i.cmin::text::int8
    from tree join pg_inherits i on i.inhparent = tree.oid where t.relkind = 'p')
  select json_agg(json_build_object(
    'oid', r.oid::int8,
    'name', (select format('%I.%I', nspname, r.relname) from pg_namespace
             where oid = r.relnamespace),
    'kind', r.relkind, 'logged', r.relpersistence = 'p', 'identity_full', r.relreplident = 'f',
    'identity_columns', (
      select ({}) from pg_index x
      where x.indrelid = r.oid and x.indisvalid and x.indimmediate
        and case r.relreplident when 'd' then x.indisprimary when 'i' then x.indisreplident end
      limit 1),
    'filenode', r.relfilenode::int8, 'toast_oid', r.reltoastrelid::int8,
    'version', r.xmin::text::int8, 'link_version', tree.link_version,
    'defaulted_columns', case when r.oid <> t.oid then (
      select json_agg(attname order by attnum) from pg_attribute
      where attrelid = r.oid and attnum > 0 and atthasmissing) end,
    'born_linked', r.oid <> t.oid and (
      select true from pg_attribute a
      where a.attrelid = r.oid and a.attnum > 0 and not a.attisdropped
        and a.xmin::text::int8 = tree.link_version and a.cmin::text::int8 < tree.link_command
      limit 1)
    ) order by r.oid <> t.oid, r.oid)
  from tree join pg_class r on r.oid = tree.oid)";

// "offset 0" keeps the planner from reading all the publication's entries for each table.
constexpr std::string_view kPublicationSql = R"(
  select json_build_object(
    'version', p.oid || ':' || p.xmin, 'all_tables', p.puballtables, 'via_root', p.pubviaroot,
    'all_operations', p.pubinsert and p.pubupdate and p.pubdelete and p.pubtruncate,
    'stored_columns', {},
    'memberships', (
      with recursive line(oid, namespace, is_partition) as (
        select t.oid, t.relnamespace, t.relispartition
        union all
        select c.oid, c.relnamespace, c.relispartition
        from line join pg_inherits i on i.inhrelid = line.oid join pg_class c on c.oid = i.inhparent
        where line.is_partition)
      select json_agg(json_build_object(
        'version', m.oid || ':' || m.version, 'of_ancestor', line.oid <> t.oid,
        'of_schema', m.of_schema, 'filtered', m.filtered, 'columns', m.columns
        ) order by m.oid, line.oid)
      from line, lateral ({} offset 0) m(oid, version, of_schema, filtered, columns)))
  from pg_publication p where p.pubname = $1::name)";

constexpr std::string_view kMembershipsSql = R"(
  select oid, xmin::text, false, prqual is not null, prattrs::int2[] from pg_publication_rel
  where prpubid = p.oid and prrelid = line.oid
  union all
  select oid, xmin::text, true, false, null from pg_publication_namespace
  where pnpubid = p.oid and pnnspid = line.namespace)";

constexpr std::string_view kMembershipsBefore15Sql = R"(
  select oid, xmin::text, false, false, null::int2[] from pg_publication_rel
  where prpubid = p.oid and prrelid = line.oid)";

constexpr std::string_view kTableSql = R"((
  select json_strip_nulls(json_build_object(
    'schema', (select nspname from pg_namespace where oid = t.relnamespace),
    'name', t.relname, 'is_partition', t.relispartition, 'last_number', t.relnatts,
    'has_heirs', t.relkind = 'r' and exists (select from pg_inherits where inhparent = t.oid),
    'columns', ({}), 'indexes', ({}), 'relations', ({}), 'publication', ({})))
  from pg_class t where t.oid = wanted.oid))";

constexpr const char* kReadTable = "read_table";
constexpr std::string_view kReadTableSql = R"(
  select {} from pg_class wanted
  where relname = $3::name
    and relnamespace = (select oid from pg_namespace where nspname = $2::name))";

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CatalogColumn, number, name, type, modifier,
                                                dimensions, not_null, generated, version,
                                                default_oid, defaults_old_rows, type_parts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CatalogIndex, name, oid, constraint_oid, primary,
                                                identity, immediate, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CatalogRelation, oid, name, kind, logged,
                                                identity_full, identity_columns, filenode,
                                                toast_oid, version, link_version, born_linked,
                                                defaulted_columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CatalogMembership, version, of_ancestor, of_schema,
                                                filtered, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CatalogPublication, version, all_tables,
                                                all_operations, via_root, stored_columns,
                                                memberships)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CatalogTable, schema, name, is_partition, has_heirs,
                                                last_number, columns, indexes, relations,
                                                publication)

const CatalogMembership* CatalogPublication::own_entry() const {
  const auto found = std::ranges::find_if(
      memberships, [](const auto& entry) { return !entry.of_ancestor && !entry.of_schema; });
  return found == memberships.end() ? nullptr : &*found;
}

const CatalogColumn* CatalogTable::FindColumn(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &CatalogColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

std::string CatalogTableSql(int major_version) {
  return std::format(
      kTableSql, kColumnsSql, std::format(kIndexesSql, kIndexColumnsSql),
      std::format(kRelationsSql, kIndexColumnsSql),
      std::format(kPublicationSql, major_version >= 18 ? "p.pubgencols = 's'" : "false",
                  major_version >= 15 ? kMembershipsSql : kMembershipsBefore15Sql));
}

CatalogTable ParseCatalogTable(std::string_view json) {
  return nlohmann::json::parse(json).get<CatalogTable>();
}

void PrepareForCatalog(Connection& connection) {
  // The planner takes recursive queries to be large, and would scan whole catalogs for each table.
  connection.Execute(
      "set enable_seqscan = off; set enable_hashjoin = off; set enable_mergejoin = off;"
      "set enable_bitmapscan = off; set max_parallel_workers_per_gather = 0;"
      "set plan_cache_mode = force_generic_plan");
  connection.Prepare(kReadTable,
                     std::format(kReadTableSql, CatalogTableSql(connection.major_version())));
}

std::optional<CatalogTable> ReadCatalogTable(Connection& connection, const TableName& table,
                                             const std::string& publication) {
  const Result found =
      connection.QueryPrepared(kReadTable, {{publication}, {table.schema}, {table.name}});
  if (found.rows() == 0) return std::nullopt;
  return ParseCatalogTable(found.View(0, 0));
}

std::vector<TableName> ListCatalogTables(Connection& connection) {
  const Result found = connection.Execute(R"(
    select n.nspname, t.relname from pg_class t join pg_namespace n on n.oid = t.relnamespace
    where t.oid >= 16384 and t.relkind in ('r', 'p') and t.relpersistence = 'p'
      and not t.relispartition and n.nspname <> 'information_schema'
      and not exists (select from pg_depend
                      where classid = 'pg_class'::regclass and objid = t.oid and deptype = 'e')
    order by 1, 2)");
  std::vector<TableName> tables;
  tables.reserve(found.rows());
  for (int row = 0; row < found.rows(); ++row) {
    tables.push_back({found.Text(row, 0), found.Text(row, 1)});
  }
  return tables;
}

}  // namespace headwater::postgres
