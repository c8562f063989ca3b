#include "source/postgres/slot.h"

#include <spdlog/spdlog.h>

#include <chrono>
#include <format>

#include "source/postgres/publication.h"
#include "source/postgres/visibility.h"

namespace headwater::postgres {
namespace {

using namespace std::chrono_literals;

void LogBlockers(const SourceOptions& options, int waiting_pid, const std::stop_token& stop) {
  std::string blockers;
  try {
    blockers = Connection(options.login, stop)
                   .Query("select array_to_string(pg_blocking_pids($1), ', ')",
                          {{std::to_string(waiting_pid)}})
                   .Text(0, 0);
  } catch (const Error& error) {
    // A server with no connection to spare can still make the slot.
    if (error.kind() != ErrorKind::kTransient) throw;
  }
  spdlog::info(
      "creating {} is waiting for {} to end", SlotTitle(options.slot),
      blockers.empty() ? "running transactions" : "the transaction of process " + blockers);
}

// The server decodes with the catalog as it was at each change, so the publication comes first.
void CreateSlot(Connection& connection, const SourceOptions& options, const std::stop_token& stop) {
  EnsurePublication(connection, options);
  connection.Send(std::format("select pg_create_logical_replication_slot({}, 'pgoutput'{})",
                              QuoteLiteral(options.slot),
                              connection.major_version() >= 17 ? ", failover => true" : ""));
  if (!connection.AwaitResult(2s)) LogBlockers(options, connection.backend_pid(), stop);
  connection.LastResult();
}

}  // namespace

std::string SlotTitle(const std::string& name) {
  return "replication slot " + QuoteIdentifier(name);
}

std::optional<Slot> ReadSlot(Connection& connection, const std::string& name) {
  // Before 17 there is no invalidation_reason, and only one reason.
  const Result found = connection.Query(R"(
    select plugin, database, database = current_database(), two_phase, active_pid,
           coalesce(to_jsonb(s) ->> 'invalidation_reason',
                    case when wal_status = 'lost' then 'wal_removed' end),
           confirmed_flush_lsn, pg_current_wal_lsn() - restart_lsn,
           (to_jsonb(s) -> 'failover')::bool
    from pg_replication_slots s where slot_name = $1::name)",
                                        {{name}});
  if (found.rows() == 0) return std::nullopt;
  Slot slot{.plugin = found.Text(0, 0),
            .database = found.Text(0, 1),
            .in_this_database = found.Bool(0, 2),
            .two_phase = found.Bool(0, 3),
            .active_pid = found.Int(0, 4),
            .invalidation = found.Text(0, 5),
            .retained_bytes = found.Int(0, 7),
            .fails_over = found.Bool(0, 8)};
  if (!found.IsNull(0, 6)) slot.confirmed = ParseLogPosition(found.View(0, 6));
  return slot;
}

void CheckSlotKind(const Slot& slot, const std::string& name) {
  const auto refuse = [&](const std::string& why) {
    throw Error(ErrorKind::kConfig, std::format("{} {}", SlotTitle(name), why),
                "Rename the source, or name in `slot` one that was made in this database with: "
                "select pg_create_logical_replication_slot('NAME', 'pgoutput');");
  };
  if (slot.database.empty()) refuse("is physical, not logical");
  if (!slot.in_this_database) refuse("belongs to database " + QuoteIdentifier(slot.database));
  if (slot.plugin != "pgoutput") refuse(std::format("uses plugin {}, not pgoutput", slot.plugin));
  if (slot.two_phase) refuse("gives transactions when they are prepared, before they commit");
}

void CheckSlotFree(const Slot& slot, const std::string& name) {
  if (slot.active_pid == 0) return;
  throw Error(
      ErrorKind::kConflict,
      std::format("{} is active: in use by server process {}", SlotTitle(name), slot.active_pid),
      "Stop the other `headwater run`, or whatever else reads the slot.");
}

std::optional<Slot> ReadSettledSlot(Connection& connection, const std::string& name) {
  std::optional<Slot> slot = ReadSlot(connection, name);
  for (int tries = 0; slot && slot->active_pid != 0 && tries < 20; ++tries) {
    connection.Sleep(25ms);
    slot = ReadSlot(connection, name);
  }
  return slot;
}

void DropSlot(Connection& connection, const std::string& name) {
  connection.Query("select pg_drop_replication_slot($1)", {{name}});
}

LogExtent OpenSlot(Connection& connection, const SourceOptions& options, bool create,
                   const std::stop_token& stop) {
  std::optional<Slot> slot = ReadSettledSlot(connection, options.slot);
  if (slot) {
    CheckSlotKind(*slot, options.slot);
    CheckSlotFree(*slot, options.slot);
  }
  if (create && !slot && !options.owns_slot) {
    throw Error(ErrorKind::kConfig, SlotTitle(options.slot) + " does not exist",
                std::format("Run: select pg_create_logical_replication_slot({}, 'pgoutput');\n"
                            "Or take `slot` out of the config, and one is made for you.",
                            QuoteLiteral(options.slot)));
  }
  if (create && options.owns_slot && (!slot || !slot->invalidation.empty())) {
    if (slot) DropSlot(connection, options.slot);
    CreateSlot(connection, options, stop);
    slot = ReadSlot(connection, options.slot);
  }
  return ExtentOf(connection, options.slot, slot);
}

std::optional<int64_t> RetainedLog(const SourceOptions& options, const std::stop_token& stop) {
  Connection connection(options.login, stop);
  return ReadSlot(connection, options.slot).transform([](const Slot& slot) {
    return slot.retained_bytes;
  });
}

std::string ReadLogIdentity(Connection& connection) {
  return connection
      .Execute(
          "select system_identifier || '/' || d.oid from pg_control_system(), pg_database d "
          "where d.datname = current_database()")
      .Text(0, 0);
}

LogExtent ExtentOf(Connection& connection, const std::string& name,
                   const std::optional<Slot>& slot) {
  LogExtent log{.name = SlotTitle(name),
                .identity = ReadLogIdentity(connection),
                .end = ReachableLogEnd(connection)};
  log.instance = log.identity + connection.Execute("select pg_postmaster_start_time()").Text(0, 0);
  if (!slot) {
    log.why_lost = "does not exist";
  } else if (!slot->invalidation.empty()) {
    log.why_lost = std::format("was invalidated by the server ({})", slot->invalidation);
  } else {
    log.start = slot->confirmed;
  }
  return log;
}

}  // namespace headwater::postgres
