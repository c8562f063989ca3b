#include <format>
#include <optional>
#include <utility>

#include "client/postgres/connection.h"
#include "source/findings.h"
#include "source/postgres/describe.h"
#include "source/postgres/postgres.h"
#include "source/postgres/publication.h"
#include "source/postgres/server_checks.h"
#include "source/postgres/slot.h"
#include "source/postgres/standby_reader.h"

namespace headwater::postgres {
namespace {

using Level = Finding::Level;

constexpr int kNewestTestedVersion = 18;

Finding CheckVersion(const Connection& connection) {
  const std::string message = std::format(
      "connected to database {} as {}, on Postgres {}", QuoteIdentifier(connection.database()),
      QuoteIdentifier(connection.user()), connection.major_version());
  if (connection.major_version() <= kNewestTestedVersion) return Fine(message);
  return {.level = Level::kWarning,
          .message = message + ", which is newer than Headwater was tested with",
          .remedy = "Upgrade Headwater."};
}

// `setting` caps the number of rows in `view`.
Finding CheckRoom(Connection& connection, std::string_view setting, std::string_view view) {
  const Result room = connection.Execute(
      std::format("select current_setting('{}'), count(*) from {}", setting, view));
  const int64_t limit = room.Int(0, 0);
  const std::string message =
      std::format("{} is {}, with {} in use", setting, limit, room.Int(0, 1));
  if (room.Int(0, 1) < limit) return Fine(message);
  return {.level = Level::kProblem,
          .message = message,
          .remedy = std::format("Run: alter system set {} = {}; then restart the server.", setting,
                                limit + 10),
          .rds_remedy =
              std::format("Set {} = {} in the parameter group, then reboot.", setting, limit + 10)};
}

Finding CheckRetentionLimit(Connection& connection) {
  const std::string limit = connection.Execute("show max_slot_wal_keep_size").Text(0, 0);
  if (limit != "-1") return Fine("max_slot_wal_keep_size is " + limit);
  return {.level = Level::kWarning,
          .message =
              "max_slot_wal_keep_size is not set, so the log can fill the server's disk "
              "while Headwater is stopped",
          .remedy =
              "With a size that the disk can spare, run: alter system set "
              "max_slot_wal_keep_size = '50GB'; select pg_reload_conf();",
          .rds_remedy = "Set max_slot_wal_keep_size, in megabytes, in the parameter group."};
}

Finding CheckSlot(const std::optional<Slot>& slot, const SourceOptions& options) {
  const std::string title = SlotTitle(options.slot);
  const std::string create = std::format(
      "select pg_create_logical_replication_slot({}, 'pgoutput');", QuoteLiteral(options.slot));
  if (!slot) {
    if (options.owns_slot) return Fine(title + " will be created");
    return {Level::kProblem, title + " does not exist", "Run: " + create};
  }
  CheckSlotKind(*slot, options.slot);
  if (!slot->invalidation.empty()) {
    const std::string replace = options.owns_slot
                                    ? ""
                                    : std::format("Run: select pg_drop_replication_slot({}); {}\n",
                                                  QuoteLiteral(options.slot), create);
    return {Level::kProblem,
            std::format("{} was invalidated by the server ({})", title, slot->invalidation),
            replace + "For each of its tables, run: headwater resync TABLE"};
  }
  return Fine(std::format(
      "{} is {} and retains {} of log", title,
      slot->active_pid == 0 ? "idle" : std::format("in use by process {}", slot->active_pid),
      FormatBytes(slot->retained_bytes)));
}

// Nothing for a server that has no standby.
std::optional<Finding> CheckFailover(Connection& connection, const std::optional<Slot>& slot) {
  if (connection.Execute("select from pg_replication_slots where slot_type = 'physical'").rows() ==
      0)
    return std::nullopt;
  Finding finding{Level::kWarning, "a promotion of a standby would lose the slot"};
  if (connection.major_version() < 17) {
    finding.remedy =
        "Its tables then need `headwater resync`. From Postgres 17 on, slots fail over.";
  } else if (slot && !slot->fails_over) {
    finding.remedy =
        "Stop writes, run `headwater run --once`, make the slot again with failover => true, and "
        "run `headwater reattach`.";
  } else if (connection.Execute("show synchronized_standby_slots").View(0, 0).empty()) {
    finding.message = "Headwater may get ahead of a standby, whose promotion is then a gap";
    finding.remedy =
        "Name the standby's slot in synchronized_standby_slots, and set sync_replication_slots and "
        "hot_standby_feedback on the standby.";
  } else {
    return Fine("the slot can fail over");
  }
  return finding;
}

class Diagnosis {
 public:
  explicit Diagnosis(const SourceOptions& options)
      : options_(options), connection_(options.login, {}) {
    PrepareForCatalog(connection_);
  }

  std::vector<Finding> Run(std::span<const TableRequest> tables) && {
    findings_.Add(CheckVersion(connection_));
    findings_.Check(
        [&] { return CheckPrimary(connection_).value_or(Fine("the server is a primary")); });
    findings_.Check(
        [&] { return CheckWalLevel(connection_).value_or(Fine("wal_level is logical")); });
    std::optional<Slot> slot;
    findings_.Check(
        [&] { return CheckSlot(slot = ReadSlot(connection_, options_.slot), options_); });
    if (!slot) {
      findings_.Check(
          [&] { return CheckRoom(connection_, "max_replication_slots", "pg_replication_slots"); });
    }
    // A running Headwater has its sender already, and may have taken the last.
    if (!slot || slot->active_pid == 0) {
      findings_.Check(
          [&] { return CheckRoom(connection_, "max_wal_senders", "pg_stat_replication"); });
      findings_.Check([&] { return CheckReplication(); });
    }
    findings_.Check([&] { return CheckRetentionLimit(connection_); });
    findings_.Check([&] { return CheckFailover(connection_, slot); });
    if (options_.copy_from) findings_.Check([&] { return CheckCopyFrom(); });
    findings_.Check([&] { return CheckPublicationRight(); });
    for (const TableRequest& request : tables) findings_.Check([&] { return CheckTable(request); });
    return findings_.Take();
  }

 private:
  Finding CheckReplication() {
    if (auto problem = CheckReplicationRight(connection_, options_.login, {})) return *problem;
    const Connection probe(options_.login, {}, Protocol::kReplication);
    return Fine("the server accepts a replication connection");
  }

  Finding CheckCopyFrom() {
    Connection standby(*options_.copy_from, {});
    CheckStandby(connection_, standby);
    return Fine("copy_from is a standby of this database");
  }

  Finding CheckPublicationRight() {
    CheckMayHavePublication(connection_, options_);
    if (const auto fix = MissingPublicationFix(connection_); fix && !options_.owns_publication) {
      return {.level = Level::kWarning,
              .message =
                  "this server can lose the changes of a table that is added to a "
                  "publication while it is being written to",
              .remedy = std::format("Upgrade it to {} or later. Until then, run `lock table ... in "
                                    "share mode` in the transaction that adds a table.",
                                    *fix)};
    }
    return Fine(std::format(
        "publication {} {}", QuoteIdentifier(options_.publication),
        PublicationExists(connection_, options_.publication) ? "exists" : "will be created"));
  }

  Finding CheckTable(const TableRequest& request) {
    const DescribedTable described = DescribeTable(connection_, options_, request,
                                                   FindTable(connection_, options_, request.table),
                                                   /*to_copy=*/true);
    findings_.AddNotices(described.description);
    return Fine(described.table.name + " can be followed");
  }

  const SourceOptions& options_;
  Connection connection_;
  Findings findings_;
};

}  // namespace

std::vector<Finding> Diagnose(const SourceOptions& options, std::span<const TableRequest> tables) {
  try {
    return Diagnosis(options).Run(tables);
  } catch (const Error& error) {
    return {Findings::Problem(error)};
  }
}

}  // namespace headwater::postgres
