#include "source/mysql/server_checks.h"

#include <spdlog/spdlog.h>

#include <format>
#include <utility>

#include "source/findings.h"
#include "source/mysql/dump.h"

namespace headwater::mysql {
namespace {

using Level = Finding::Level;

// Roles, and grants to several hosts, make trying the only sure way to tell.
bool IsAllowed(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kConfig) return false;
    if (error.kind() != ErrorKind::kInput) throw;
  }
  return true;
}

}  // namespace

Finding CheckBinlog(Server& server) {
  if (server.connection.Value("select @@global.log_bin") == "0") {
    return {Level::kProblem, "the server keeps no binlog",
            "Take skip-log-bin out of its options, then restart it.",
            "Turn on automated backups; on Aurora, set binlog_format = ROW in the cluster's "
            "parameter group."};
  }
  const std::string format = server.connection.Value("select @@global.binlog_format");
  if (format == "ROW") return Fine("binlog_format is ROW");
  return {Level::kProblem,
          std::format("binlog_format is {}, so the binlog may lack the rows that change", format),
          "Run: set persist binlog_format = 'ROW'; then have the applications connect again.",
          "Set binlog_format = ROW in the parameter group."};
}

Finding CheckRights(Server& server) {
  std::string missing;
  const auto need = [&](const char* right, const std::function<void()>& attempt) {
    if (!IsAllowed(attempt)) missing += std::format("{}{}", missing.empty() ? "" : ", ", right);
  };
  need("replication client", [&] { server.ReadReceived(); });
  // No file has this name, and the server looks at the right first.
  need("replication slave",
       [&] { Dump(server.login, Cursor(FilePlace{.stem = "-"}), server.stop).Read(); });
  // Without GTIDs, only the list of sessions shows a commit that is under way.
  if (!server.by_gtid)
    need("process",
         [&] { server.connection.Execute("select 1 from information_schema.innodb_cmp limit 1"); });
  if (missing.empty()) return Fine("the user may read the binlog");
  const std::string account = server.connection.Account();
  return {Level::kProblem, std::format("permission denied: {} lacks {}", account, missing),
          std::format("Run: grant {} on *.* to {};", missing, account)};
}

Finding CheckLogsWhatItApplies(Server& server) {
  if (!server.ReadReceived()) return Fine("the server is no replica");
  const char* const setting =
      server.connection.version() >= 80026 ? "log_replica_updates" : "log_slave_updates";
  if (server.connection.Value(std::format("select @@global.{}", setting)) == "1")
    return Fine("the server is a replica, and logs what it applies");
  return {Level::kProblem, "the server is a replica, and its binlog lacks what it applies",
          std::format("Set {} = ON in its options, then restart it.", setting)};
}

void CheckReplica(Server& server, Server& replica) {
  if (!server.by_gtid || !replica.by_gtid) {
    throw Error(ErrorKind::kConfig, "copy_from needs gtid_mode = ON on both servers",
                "Turn on GTIDs, or remove copy_from.");
  }
  const GtidSet theirs = replica.ReadGtids("gtid_executed");
  const GtidSet ours = server.ReadGtids("gtid_executed");
  if (theirs.Without(ours) == theirs) {
    throw Error(ErrorKind::kConfig,
                "copy_from is no replica of the source: they share no transaction",
                "Correct it, or remove it.");
  }
}

void AwaitGtids(Server& replica, const GtidSet& gtids) {
  constexpr Duration kPatience = std::chrono::seconds(60);
  const std::string sql =
      std::format("select wait_for_executed_gtid_set({}, 2)", QuoteLiteral(gtids.ToString()));
  GtidSet lacking;
  for (Timestamp since; replica.connection.Value(sql) != "0";) {
    if (lacking.empty())
      spdlog::info("waiting for the replica {} to catch up", replica.login.Address());
    const GtidSet now = gtids.Without(replica.ReadGtids("gtid_executed"));
    if (std::exchange(lacking, now) != now) since = Now();
    if (now.empty() || Now() < since + kPatience) continue;
    throw Error(ErrorKind::kTransient,
                std::format("the replica {} has applied none of {} for {}", replica.login.Address(),
                            now.ToString(), FormatDuration(kPatience)),
                "See what stops it with: show replica status;\nIf it was promoted for good, run: "
                "reset replica all;");
  }
}

}  // namespace headwater::mysql
