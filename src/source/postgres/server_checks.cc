#include "source/postgres/server_checks.h"

#include <format>

namespace headwater::postgres {

std::optional<Finding> CheckPrimary(Connection& connection) {
  if (!connection.Execute("select pg_is_in_recovery()").Bool(0, 0)) return std::nullopt;
  return Finding{.level = Finding::Level::kProblem,
                 .message = "the server is a standby",
                 .remedy = "Point the source's url at the primary.",
                 .rds_remedy = "Use the writer endpoint."};
}

std::optional<Finding> CheckWalLevel(Connection& connection) {
  const std::string level = connection.Execute("show wal_level").Text(0, 0);
  if (level == "logical") return std::nullopt;
  return Finding{
      .level = Finding::Level::kProblem,
      .message = std::format("wal_level is {}, and must be logical", level),
      .remedy = "Run: alter system set wal_level = logical; then restart the server.",
      .rds_remedy = "Set rds.logical_replication = 1 in the parameter group, then reboot."};
}

std::optional<Finding> CheckReplicationRight(Connection& connection, const Login& login,
                                             const std::stop_token& stop) {
  const Result role = connection.Execute(
      "select rolsuper or rolreplication, quote_ident(rolname) from pg_roles "
      "where rolname = session_user");
  if (role.Bool(0, 0)) return std::nullopt;
  // Hosted servers grant the right in ways of their own.
  try {
    const Connection probe(login, stop, Protocol::kReplication);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConfig) throw;
  }
  const std::string_view user = role.View(0, 1);
  return Finding{.level = Finding::Level::kProblem,
                 .message = std::format("permission denied: {} lacks the REPLICATION right", user),
                 .remedy = std::format("Run: alter role {} replication;", user),
                 .rds_remedy = std::format("grant rds_replication to {};", user)};
}

}  // namespace headwater::postgres
