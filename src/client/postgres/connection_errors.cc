#include "client/postgres/connection_errors.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <initializer_list>
#include <optional>

#include "model/table_name.h"

namespace headwater::postgres {
namespace {

constexpr size_t kStateSize = 5;
constexpr const char* kCheckServer =
    "Check that the server is running, and the host and port in the url.";
constexpr const char* kCheckPassword =
    "Correct the user and password in the url, or its password_command.";

struct Refusal {
  std::string_view state;
  std::string_view message;
};

std::string_view FirstLine(std::string_view text) { return text.substr(0, text.find('\n')); }

// A server's answer stands in the report as "FATAL:  28P01: message". The last attempt counts.
std::optional<Refusal> FindRefusal(std::string_view report) {
  constexpr std::string_view kLead = ":  ";
  std::optional<Refusal> last;
  for (size_t at = report.find(kLead); at != std::string_view::npos;
       at = report.find(kLead, at + 1)) {
    const std::string_view rest = report.substr(at + kLead.size());
    const std::string_view state = rest.substr(0, kStateSize);
    if (rest.substr(state.size()).starts_with(": ") &&
        std::ranges::all_of(state, [](unsigned char c) { return isdigit(c) || isupper(c); })) {
      last = {state, FirstLine(rest.substr(kStateSize + 2))};
    }
  }
  return last;
}

// Whether the SQLSTATE is one of these, or in one of these classes.
bool IsAmong(std::string_view state, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return state.starts_with(prefix); });
}

bool Mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](auto phrase) { return text.contains(phrase); });
}

Error Refused(const Refusal& refusal, std::string_view user, Protocol protocol) {
  const std::string message = std::format("cannot connect: {}", refusal.message);
  const auto config = [&](const std::string& remedy) {
    return Error(ErrorKind::kConfig, message, remedy);
  };
  if (refusal.state == "28000" && refusal.message.contains("pg_hba.conf")) {
    return config(
        "Allow this host, user and database in the server's pg_hba.conf, then run: "
        "select pg_reload_conf();");
  }
  if (refusal.state.starts_with("28")) return config(kCheckPassword);
  if (refusal.state == "3D000") return config("Correct the database in the url.");
  if (refusal.state == "42501" && protocol == Protocol::kReplication) {
    return config(
        std::format("Run: alter role {0} replication;\nOn RDS: grant rds_replication to {0};",
                    QuoteIdentifier(user)));
  }
  if (refusal.state == "42501") {
    return config(
        std::format("Grant {} the CONNECT right on the database.", QuoteIdentifier(user)));
  }
  if (IsAmong(refusal.state, {"22", "42"})) {
    return config("Correct the options in the url.");
  }
  if (refusal.state == "53300") {
    return {ErrorKind::kTransient, message,
            protocol == Protocol::kReplication
                ? "Raise max_wal_senders, or stop another replication client."
                : "Raise the server's or the role's limit on connections, or lower copy_workers."};
  }
  return {ErrorKind::kTransient, message, kCheckServer};
}

}  // namespace

bool MisplacesPassword(std::string_view url) {
  if (!url.starts_with("postgres://") && !url.starts_with("postgresql://")) return false;
  const std::string_view rest = url.substr(url.find("//") + 2);
  const size_t first = rest.find_first_of("@/");
  if (first == std::string_view::npos) return false;
  const std::string_view after = rest.substr(first + 1);
  return after.substr(0, after.find('?')).contains('@');
}

Error MalformedUrl() {
  return {ErrorKind::kConfig, "the url is malformed",
          "Write postgres://user:password@host:5432/database, and percent-encode special "
          "characters: @ as %40, / as %2F, % as %25."};
}

Error ConnectFailure(std::string_view report, std::string_view user, Protocol protocol) {
  if (const std::optional<Refusal> refusal = FindRefusal(report)) {
    return Refused(*refusal, user, protocol);
  }
  // libpq gives its own failures no code. This one may quote a password that lacks its "@host".
  if (Mentions(report, {"invalid integer value", "invalid port number"})) return MalformedUrl();
  const std::string message = std::format("cannot connect: {}", FirstLine(report));
  if (report.contains("no password supplied")) return {ErrorKind::kConfig, message, kCheckPassword};
  if (Mentions(report, {"certificate", "does not support SSL", "private key"})) {
    return {ErrorKind::kConfig, message, "Check sslmode and the certificate files in the url."};
  }
  if (report.starts_with("invalid ") ||
      Mentions(report, {"could not match", "definition of service", "channel binding",
                        "authentication method requirement"})) {
    return {ErrorKind::kConfig, message, "Correct the options in the url."};
  }
  return {ErrorKind::kTransient, message, kCheckServer};
}

Error ConnectionLost(std::string_view report) {
  return {ErrorKind::kTransient, std::format("lost the connection: {}", FirstLine(report)),
          kCheckServer};
}

Error StatementFailure(std::string_view sqlstate, std::string_view message, Protocol protocol) {
  const std::string text(message);
  if (IsAmong(sqlstate, {"22021", "22P05"})) {
    return {ErrorKind::kInput, "the database holds text that cannot be converted to UTF-8",
            "Correct that value in the source, or exclude its column."};
  }
  // The server quotes the value in these.
  if (sqlstate.starts_with("22")) {
    return {ErrorKind::kInput, std::format("the server rejected a value (SQLSTATE {})", sqlstate),
            "The server's log has the details."};
  }
  if (sqlstate == "53400") {
    return {ErrorKind::kConfig, text,
            "Drop a replication slot that is not needed, or raise max_replication_slots and "
            "restart the server."};
  }
  if (sqlstate == "55006") {
    return {ErrorKind::kTransient, text,
            "Stop the other process, or give this source its own slot."};
  }
  if (IsAmong(sqlstate, {"42501", "25006"})) {
    return {ErrorKind::kConfig, text,
            "For the SQL that grants what is missing, run: headwater doctor"};
  }
  if (sqlstate == "42602") {
    return {ErrorKind::kConfig, text,
            "Name the slot with lower-case letters, digits and underscores."};
  }
  if (protocol == Protocol::kReplication && sqlstate == "42704" && text.contains("publication")) {
    return {ErrorKind::kConfig, text,
            "The slot holds changes from a time without the publication, and cannot get past them. "
            "Drop the slot (headwater teardown SOURCE) and resync its tables."};
  }
  // Lost connections, shutdowns, deadlocks, lock timeouts, exhausted resources and races with
  // another session's DDL. Where the slot or a table changed under a stream, connecting again finds
  // out what happened.
  if (IsAmong(sqlstate, {"08", "40", "53", "55", "57", "58", "23505", "42710", "XX000"}) ||
      (protocol == Protocol::kReplication && IsAmong(sqlstate, {"42704", "42883"}))) {
    return {ErrorKind::kTransient, text, "If this lasts, look in the server's log."};
  }
  return {ErrorKind::kInput, text};
}

}  // namespace headwater::postgres
