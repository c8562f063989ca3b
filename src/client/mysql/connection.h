#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "client/mysql/login.h"
#include "client/stop_signal.h"
#include "model/table_name.h"

struct st_mysql;

namespace headwater::mysql {

// As our sessions take them.
std::string QuoteName(std::string_view name);
std::string QuoteName(const TableName& table);
std::string QuoteLiteral(std::string_view text);

// One row of a result, valid while it is being visited.
class Row {
 public:
  Row(std::span<char* const> cells, const unsigned long* lengths)
      : cells_(cells), lengths_(lengths) {}

  size_t size() const { return cells_.size(); }
  bool IsNull(size_t column) const { return cells_[column] == nullptr; }

  // Empty for a null.
  std::string_view View(size_t column) const { return {cells_[column], lengths_[column]}; }
  std::string Text(size_t column) const { return std::string(View(column)); }
  int64_t Int(size_t column) const;  // Zero for a null.

 private:
  std::span<char* const> cells_;
  const unsigned long* lengths_;
};

// A session with a server, used by one thread. It is in UTC, commits each statement, and gets text
// in its column's own character set. Failures are thrown as `Error`; after one that is transient or
// a cancellation, the connection is of no further use. Every wait ends with kCancelled once `stop`
// is set.
class Connection {
 public:
  // Throws a config error unless the server is MySQL 8.0 or later.
  Connection(const Login& login, const std::stop_token& stop);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  int version() const;  // 80402 for 8.4.2.
  bool is_encrypted() const;

  // The one that the server took us for, as GRANT names it.
  std::string Account();

  void Execute(const std::string& sql);
  void ForEachRow(const std::string& sql, const std::function<void(const Row&)>& visit);

  // The first row's cells by their columns' names. Empty if there is no row.
  std::vector<std::pair<std::string, std::string>> NamedCells(const std::string& sql);

  // The first cell. Empty if it is null, or there is no row.
  std::string Value(const std::string& sql);

  // Visits rows until `visit` returns false, and says whether it never did. If it did, or threw,
  // the connection is of no further use.
  bool ReadRows(const std::string& sql, const std::function<bool(const Row&)>& visit);

  // For a command whose answer is a series of packets. Each is valid until the next is read.
  void SendCommand(uint8_t command, std::string_view arguments);
  bool AwaitPacket(Duration limit);
  std::string_view ReadPacket();

  // From now on, a server that is silent this long while we read counts as lost.
  void LimitSilence(Duration limit) { silence_limit_ = limit; }

  void Sleep(Duration duration);

 private:
  class Result;

  void Establish(const Login& login, const std::string& password);
  void CheckServer() const;
  st_mysql* Use();
  bool Await(int socket, short events, Duration limit);
  [[noreturn]] void ThrowFailure() const;
  static int OnWait(int socket, char is_read, int timeout_millis) noexcept;

  Login login_;
  StopSignal stop_;
  Duration silence_limit_;
  StopSignal::Wait last_wait_ = StopSignal::Wait::kReady;
  int socket_error_ = 0;  // Of the last address that was tried.
  bool established_ = false;
  std::unique_ptr<st_mysql, void (*)(st_mysql*)> mysql_;
};

}  // namespace headwater::mysql
