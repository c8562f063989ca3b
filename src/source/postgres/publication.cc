#include "source/postgres/publication.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <format>
#include <map>
#include <utility>

namespace headwater::postgres {
namespace {

constexpr std::string_view kOrNameOne =
    "Or have its owner publish the table, and name that publication in the config.";

std::string AddTableSql(const std::string& publication, const CatalogTable& table) {
  return std::format("alter publication {} add table only {};", QuoteIdentifier(publication),
                     table.self().name);
}

// Gives up soon, since the application's writes queue behind a lock that is waited for.
bool TryToHoldOffWriters(Connection& connection, const CatalogTable& table) {
  try {
    connection.Execute(std::format(
        "savepoint unlocked; set local lock_timeout = '100ms'; lock table {}{} in share mode",
        table.self().is_partitioned() ? "" : "only ", table.self().name));
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kTransient) throw;
  }
  connection.Execute("rollback to savepoint unlocked; release savepoint unlocked");
  return false;
}

void PublishBetweenWrites(Connection& connection, const SourceOptions& options,
                          const CatalogTable& table) {
  try {
    connection.Execute("begin; " + AddTableSql(options.publication, table));
    for (bool logged = false; !TryToHoldOffWriters(connection, table);) {
      if (!std::exchange(logged, true)) {
        spdlog::info("publishing {} is waiting for its writers to commit", table.self().name);
      }
      connection.Sleep(std::chrono::seconds(1));
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInput || error.kind() == ErrorKind::kConfig) {
      connection.Execute("rollback");
    }
    throw;
  }
  connection.Execute("commit");
}

}  // namespace

std::optional<std::string> MissingPublicationFix(const Connection& connection) {
  static const std::map<int, int> kFixedInMinor = {{14, 18}, {15, 13}, {16, 9}, {17, 5}};
  const auto fixed = kFixedInMinor.find(connection.major_version());
  if (fixed == kFixedInMinor.end() || connection.minor_version() >= fixed->second) {
    return std::nullopt;
  }
  return std::format("{}.{}", fixed->first, fixed->second);
}

bool PublicationExists(Connection& connection, const std::string& publication) {
  return connection.Query("select from pg_publication where pubname = $1::name", {{publication}})
             .rows() > 0;
}

void CheckMayHavePublication(Connection& connection, const SourceOptions& options) {
  if (PublicationExists(connection, options.publication)) return;
  const std::string quoted = QuoteIdentifier(options.publication);
  if (!options.owns_publication) {
    throw Error(ErrorKind::kConfig, std::format("publication {} does not exist", quoted),
                std::format("Run: create publication {} for table ... with "
                            "(publish_via_partition_root = true);\n"
                            "Or take `publication` out of the config, and one is made for you.",
                            quoted));
  }
  const Result right = connection.Execute(
      "select has_database_privilege(current_database(), 'create'), "
      "quote_ident(current_database()), quote_ident(current_user)");
  if (!right.Bool(0, 0)) {
    throw Error(ErrorKind::kConfig,
                std::format("permission denied: {} may not create publication {}", right.View(0, 2),
                            quoted),
                std::format("Run: grant create on database {} to {};\n{}", right.View(0, 1),
                            right.View(0, 2), kOrNameOne));
  }
}

void CheckMayPublish(Connection& connection, const SourceOptions& options,
                     const CatalogTable& table) {
  const std::string quoted = QuoteIdentifier(options.publication);
  const std::string& name = table.self().name;
  if (!options.owns_publication) {
    CheckMayHavePublication(connection, options);
    throw Error(ErrorKind::kConfig, std::format("publication {} does not hold {}", quoted, name),
                "Run: " + AddTableSql(options.publication, table));
  }
  const Result owners =
      connection.Query(R"(
    select quote_ident(current_user),
           (select relowner::regrole from pg_class
            where oid = $1::oid and not pg_has_role(relowner, 'usage')),
           (select pubowner::regrole from pg_publication
            where pubname = $2::name and not pg_has_role(pubowner, 'usage')))",
                       {{std::to_string(table.self().oid)}, {options.publication}});
  const std::string_view user = owners.View(0, 0);
  if (!owners.IsNull(0, 1)) {
    throw Error(ErrorKind::kConfig,
                std::format("permission denied: {} must be owner of {} to publish it", user, name),
                std::format("Run: alter table {} owner to {};\n{}", name, user, kOrNameOne));
  }
  if (!owners.IsNull(0, 2)) {
    throw Error(
        ErrorKind::kConfig,
        std::format("permission denied: {} must be owner of publication {} to add {}", user, quoted,
                    name),
        std::format("Run as {}: {}", owners.View(0, 2), AddTableSql(options.publication, table)));
  }
  CheckMayHavePublication(connection, options);
}

void EnsurePublication(Connection& connection, const SourceOptions& options) {
  if (PublicationExists(connection, options.publication)) return;
  CheckMayHavePublication(connection, options);
  connection.Execute(
      std::format("create publication {} with (publish_via_partition_root = true{})",
                  QuoteIdentifier(options.publication),
                  connection.major_version() >= 18 ? ", publish_generated_columns = stored" : ""));
}

void Publish(Connection& connection, const SourceOptions& options, const CatalogTable& table) {
  EnsurePublication(connection, options);
  if (MissingPublicationFix(connection)) {
    PublishBetweenWrites(connection, options, table);
  } else {
    connection.Execute(AddTableSql(options.publication, table));
  }
}

void Unpublish(Connection& connection, const SourceOptions& options, const CatalogTable& table) {
  if (!options.owns_publication || table.publication.own_entry() == nullptr) return;
  // It would wait behind a vacuum, and the other tables behind it.
  connection.Execute(
      std::format("set local lock_timeout = '2s'; alter publication {} drop table only {}",
                  QuoteIdentifier(options.publication), table.self().name));
}

std::string ReadRowFilter(Connection& connection, const std::string& publication,
                          const CatalogTable& table) {
  const CatalogMembership* const entry = table.publication.own_entry();
  // The server ignores the filter of a table whose whole schema is published as well.
  if (entry == nullptr || !entry->filtered ||
      std::ranges::any_of(table.publication.memberships, [](const CatalogMembership& other) {
        return other.of_schema && !other.of_ancestor;
      })) {
    return {};
  }
  const Result filter = connection.Query(R"(
    select pg_get_expr(m.prqual, m.prrelid)
    from pg_publication_rel m join pg_publication p on p.oid = m.prpubid
    where p.pubname = $1::name and m.prrelid = $2::oid)",
                                         {{publication}, {std::to_string(table.self().oid)}});
  if (filter.rows() == 0) {
    throw Error(ErrorKind::kTransient, "the publication changed while we read it");
  }
  return filter.Text(0, 0);
}

}  // namespace headwater::postgres
