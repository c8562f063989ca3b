#include "source/mysql/server.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

#include "client/mysql/charset.h"

namespace headwater::mysql {
namespace {

std::vector<std::unique_ptr<Server>> ConnectToAll(std::span<const Login> logins,
                                                  const std::stop_token& stop) {
  std::vector<std::unique_ptr<Server>> servers;
  std::optional<Error> failure;
  for (const Login& login : logins) {
    try {
      servers.push_back(std::make_unique<Server>(login, stop));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw;
      spdlog::debug("{}", error.what());
      if (!failure || failure->kind() != ErrorKind::kTransient) failure = error;
    }
  }
  if (servers.empty()) throw Error(*failure);
  return servers;
}

}  // namespace

Server::Server(const Login& where, const std::stop_token& stop)
    : login(where), stop(stop), connection(where, stop) {
  std::map<std::string, std::string> settings;
  connection.ForEachRow(
      "show global variables where variable_name in ('server_uuid', 'hostname', 'port', "
      "'gtid_mode', 'lower_case_table_names', 'innodb_native_foreign_keys')",
      [&](const Row& row) { settings[row.Text(0)] = row.Text(1); });
  uuid = settings["server_uuid"];
  instance = std::format("{} {}:{}", uuid, settings["hostname"], settings["port"]);
  by_gtid = settings["gtid_mode"] == "ON";
  folds_names = settings["lower_case_table_names"] != "0";
  logs_cascades = settings["innodb_native_foreign_keys"] == "OFF";
}

std::unique_ptr<Server> Server::Choose(std::span<const Login> logins, const std::stop_token& stop) {
  std::vector<std::unique_ptr<Server>> servers = ConnectToAll(logins, stop);
  for (const auto& server : servers) {
    server->stands_in = servers.size() < logins.size();
    if (logins.size() == 1 || server->by_gtid) continue;
    throw Error(ErrorKind::kConfig,
                std::format("the source has several urls, and gtid_mode is not ON at {}",
                            server->login.Address()),
                "Turn on GTIDs on every server, or give one url.");
  }
  if (servers.size() == 1) return std::move(servers.front());
  // Each is asked again, so that one which is being written to does not seem to lag its replicas.
  GtidSet all;
  for (const auto& server : servers) all.Add(server->ReadGtids("gtid_executed"));
  std::vector<std::pair<bool, uint64_t>> merits;
  for (auto& server : servers) {
    const GtidSet own = server->ReadGtids("gtid_executed");
    if (own.Has(all)) return std::move(server);
    merits.emplace_back(server->connection.Value("select @@read_only") == "0", own.size());
  }
  return std::move(servers[std::ranges::max_element(merits) - merits.begin()]);
}

// The stream's thread calls it, and seldom, so it makes a connection of its own.
Dialect Server::MakeDialect() const {
  auto to_utf8 = [login = login, stop = stop,
                  known = std::map<int, std::shared_ptr<const Charset>>()](
                     int collation, std::string_view text) mutable {
    if (!known.contains(collation)) {
      Connection own(login, stop);
      const std::string name = own.Value(std::format(
          "select character_set_name from information_schema.collations where id = {}", collation));
      known[collation] = Charset::Find(name.empty() || name == "binary" ? "utf8mb4" : name, own);
    }
    std::string scratch;
    return std::string(known[collation]->ToUtf8(text, scratch).value_or(text));
  };
  return {folds_names, std::move(to_utf8)};
}

GtidSet Server::ReadGtids(std::string_view variable) {
  std::string text = connection.Value(std::format("select @@global.{}", variable));
  // An owned one is listed with "#" and its session.
  for (size_t at = text.find('#'); at != std::string::npos; at = text.find('#', at))
    text.erase(at, text.find_first_not_of("0123456789", at + 1) - at);
  return GtidSet::Parse(text);
}

std::vector<std::string> Server::ReadLogStatus() {
  constexpr size_t kColumns = 4;
  auto cells = connection.NamedCells(connection.version() >= 80200 ? "show binary log status"
                                                                   : "show master status") |
               std::views::values | std::ranges::to<std::vector>();
  if (cells.size() < kColumns)
    throw Error(ErrorKind::kConfig, "the server keeps no binlog", "Run `headwater doctor`.");
  return cells;
}

std::optional<GtidSet> Server::ReadReceived() {
  const auto cells = connection.NamedCells(connection.version() >= 80022 ? "show replica status"
                                                                         : "show slave status");
  if (cells.empty()) return std::nullopt;
  std::map<std::string, std::string> status(cells.begin(), cells.end());
  const bool applies =
      status["Replica_SQL_Running"] == "Yes" || status["Slave_SQL_Running"] == "Yes";
  return GtidSet::Parse(applies ? status["Retrieved_Gtid_Set"] : "");
}

LogRange::LogRange(Server& server) : uuid_(server.uuid), instance_(server.instance) {
  if (server.by_gtid) {
    const std::optional<GtidSet> received = server.ReadReceived();
    may_catch_up_ = received && server.stands_in;
    coming_ = received.value_or(GtidSet());
    coming_.Add(server.ReadGtids("gtid_owned"));
    purged_ = server.ReadGtids("gtid_purged");
    end_ = Cursor(server.ReadGtids("gtid_executed"));
    return;
  }
  const std::vector<std::string> status = server.ReadLogStatus();
  end_ = Cursor(FilePlace::Of(status[0], std::stoull(status[1])));
  server.connection.ForEachRow("show binary logs", [&](const Row& row) {
    file_sizes_[FilePlace::Of(row.View(0), 0).file] = row.Int(1);
  });
}

// A history of GTIDs is known by any server that has written to it.
LogExtent LogRange::ToExtent() const {
  LogExtent log{.name = "the binlog",
                .identity = uuid_,
                .aliases = {uuid_},
                .instance = instance_,
                .start = LogPosition(),
                .end = Bookmark{end_}.ToPosition(),
                .find_gap = [range = *this](const LogPosition& position) {
                  return range.FindGap(Bookmark::Of(position).cursor);
                }};
  uint64_t most = 0;
  for (const auto& [origin, intervals] : end_.gtids().origins()) {
    log.aliases.insert(origin.UuidText());
    if (intervals.back().end <= most) continue;
    most = intervals.back().end;
    log.identity = origin.UuidText();
  }
  return log;
}

std::optional<std::string> LogRange::FindGap(const Cursor& cursor) const {
  const std::string position = "this table's position " + cursor.ToString();
  if (cursor.by_gtid() != end_.by_gtid())
    return std::format("gtid_mode was turned {} since {}", cursor.by_gtid() ? "off" : "on",
                       position);
  if (cursor.by_gtid()) {
    if (const GtidSet lost = purged_.Without(cursor.gtids()); !lost.empty())
      return std::format("the server has purged the transactions {}, which come after {}",
                         lost.ToString(), position);
    if (const GtidSet ahead = cursor.gtids().Without(end_.gtids()).Without(coming_);
        !ahead.empty() && !may_catch_up_) {
      return std::format(
          "the server lacks the transactions {}, which this table has, as after a restore from a "
          "backup or a failover to a replica that was behind",
          ahead.ToString());
    }
    return std::nullopt;
  }
  const FilePlace& place = cursor.place();
  if (place.stem != end_.place().stem || (!file_sizes_.contains(place.file) && end_.Has(cursor)))
    return std::format("the server has purged the file of {}", position);
  if (!file_sizes_.contains(place.file) || place.offset > file_sizes_.at(place.file))
    return std::format("the binlog ends before {}, as after a restore from a backup", position);
  return std::nullopt;
}

}  // namespace headwater::mysql
