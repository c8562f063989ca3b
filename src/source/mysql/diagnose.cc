#include <format>

#include "source/findings.h"
#include "source/mysql/describe.h"
#include "source/mysql/mysql.h"
#include "source/mysql/server_checks.h"

namespace headwater::mysql {
namespace {

using Level = Finding::Level;

constexpr int kFirstUntestedVersion = 100000;
constexpr std::chrono::seconds kShortRetention = std::chrono::days(3);
constexpr std::chrono::seconds kAdvisedRetention = std::chrono::days(7);

Finding CheckVersion(Server& server) {
  Connection& connection = server.connection;
  const std::string message = std::format(
      "connected to {} as {}, on MySQL {}, {} TLS", server.login.Address(), connection.Account(),
      connection.Value("select version()"), connection.is_encrypted() ? "with" : "without");
  if (connection.version() < kFirstUntestedVersion) return Fine(message);
  return {Level::kWarning, message + "; that is newer than Headwater was tested with",
          "Upgrade Headwater."};
}

Finding CheckRetention(Server& server) {
  const std::string on_rds =
      std::format("Run: call mysql.rds_set_configuration('binlog retention hours', {});",
                  kAdvisedRetention / std::chrono::hours(1));
  if (server.connection.Value("select @@basedir").contains("rdsdbbin")) {
    return {Level::kWarning, "RDS purges the binlog within minutes unless it is told otherwise",
            "See what is set with: call mysql.rds_show_configuration;", on_rds};
  }
  const std::chrono::seconds kept(
      std::stoll(server.connection.Value("select @@global.binlog_expire_logs_seconds")));
  if (kept.count() == 0) return Fine("the binlog does not expire");
  const std::string message = "the binlog is kept for " + FormatDuration(kept);
  if (kept >= kShortRetention) return Fine(message);
  return {
      Level::kWarning, message + ", so a longer stop of Headwater costs a new copy",
      std::format("Run: set persist binlog_expire_logs_seconds = {};", kAdvisedRetention.count()),
      on_rds};
}

Finding CheckGtids(const Server& server) {
  if (server.by_gtid) return Fine("gtid_mode is ON");
  return {Level::kWarning, "gtid_mode is not ON, so a failover costs a new copy",
          "Before the first run, set enforce_gtid_consistency = ON, and gtid_mode to "
          "OFF_PERMISSIVE, ON_PERMISSIVE and ON in turn.",
          "Set gtid-mode and enforce_gtid_consistency to ON in the parameter group, then reboot."};
}

Finding CheckMetadata(Server& server) {
  if (server.connection.Value("select @@global.binlog_row_metadata") == "FULL")
    return Fine("binlog_row_metadata is FULL");
  return {Level::kWarning,
          "binlog_row_metadata is MINIMAL, so rows are read by the statements in the binlog alone",
          "To have each checked against its own columns' names, run: set persist "
          "binlog_row_metadata = 'FULL';",
          "Set binlog_row_metadata = FULL in the parameter group."};
}

std::optional<Finding> CheckFilters(Server& server) {
  const std::vector<std::string> status = server.ReadLogStatus();
  if (status[2].empty() && status[3].empty()) return std::nullopt;
  return Finding{Level::kWarning,
                 "the binlog leaves out some schemas, and with them each TRUNCATE or ALTER from a "
                 "session that uses one, whatever table it names",
                 "Take binlog-do-db and binlog-ignore-db out of its options, then restart it."};
}

void CheckServer(Server& server, Findings& findings) {
  findings.Add(CheckVersion(server));
  findings.Check([&] { return CheckBinlog(server); });
  const Finding rights = CheckRights(server);
  findings.Add(rights);
  if (rights.level == Level::kOk) {
    findings.Check([&] { return CheckLogsWhatItApplies(server); });
    findings.Check([&] { return CheckFilters(server); });
  }
  findings.Check([&] { return CheckRetention(server); });
  findings.Add(CheckGtids(server));
  findings.Check([&] { return CheckMetadata(server); });
}

}  // namespace

std::vector<Finding> Diagnose(const SourceOptions& options, std::span<const TableRequest> tables) {
  Findings findings;
  for (const Login& login : options.servers) {
    findings.Check([&] {
      Server server(login, {});
      CheckServer(server, findings);
      return std::nullopt;
    });
  }
  findings.Check([&] {
    const std::unique_ptr<Server> server = Server::Choose(options.servers, {});
    if (options.copy_from) {
      findings.Check([&] {
        Server replica(*options.copy_from, {});
        CheckReplica(*server, replica);
        return Fine("copy_from is a replica of this server");
      });
    }
    for (const TableRequest& request : tables) {
      findings.Check([&] {
        const auto table = PlanReads(*server, DescribeShape(*server, request), request);
        findings.AddNotices(DescriptionOf(*table));
        return Fine(table->name + " can be followed");
      });
    }
    return std::nullopt;
  });
  return findings.Take();
}

}  // namespace headwater::mysql
