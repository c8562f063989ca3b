#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "client/postgres/login.h"
#include "client/stop_signal.h"

struct pg_conn;
struct pg_result;

namespace headwater::postgres {

// Text in single quotes, as our sessions and the replication commands take it.
std::string QuoteLiteral(std::string_view text);

// What one statement returned.
class Result {
 public:
  Result() = default;
  explicit Result(pg_result* owned) : result_(owned) {}

  int rows() const;
  bool IsNull(int row, int column) const;

  // The cell's bytes, empty for a null. They live as long as the result.
  std::string_view View(int row, int column) const;
  std::string Text(int row, int column) const { return std::string(View(row, column)); }
  bool Bool(int row, int column) const { return View(row, column) == "t"; }
  int64_t Int(int row, int column) const;  // Zero for a null.

  // The statement is a COPY or a replication stream, whose data comes next.
  bool StartsCopy() const;

 private:
  struct Clear {
    void operator()(pg_result* result) const;
  };
  std::unique_ptr<pg_result, Clear> result_;
};

enum class Format { kText, kBinary };

struct Parameter {
  std::string value;
  uint32_t type = 0;  // Zero lets the server infer it.
  Format format = Format::kText;
};

enum class Protocol { kSql, kReplication };

// A session with a server, used by one thread. Its search path is empty, its encoding is UTF-8, no
// statement times out and row security is an error. Failures are thrown as `Error`; after one that
// is transient or a cancellation, the connection is of no further use. Every wait ends with
// kCancelled once `stop` is set.
class Connection {
 public:
  Connection(const Login& login, const std::stop_token& stop, Protocol protocol = Protocol::kSql);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Has the server cancel a statement that is still running.
  ~Connection();

  int major_version() const;
  int minor_version() const;
  int backend_pid() const;
  std::string user() const;
  std::string database() const;

  // Runs one or more statements, and returns the result of the last.
  Result Execute(const std::string& sql);

  // Runs one statement.
  Result Query(const std::string& sql, const std::vector<Parameter>& parameters);

  // Starts one statement, whose rows NextResult then gives so many at a time and in binary.
  void SendForRows(const std::string& sql, const std::vector<Parameter>& parameters, int rows = 1);

  void Prepare(const std::string& name, const std::string& sql);
  Result QueryPrepared(const std::string& name, const std::vector<Parameter>& parameters);

  // Execute in steps. After Send, take results one by one, or all that remain with LastResult.
  void Send(const std::string& sql);
  bool AwaitResult(Duration limit);
  std::optional<Result> NextResult();
  Result LastResult();

  // The next message of a copy among those already read from the socket, valid until the next
  // call. When none is left, `copying` tells whether more will come; if not, a result does.
  std::optional<std::string_view> TakeCopyData();
  bool copying() const { return copying_; }

  // Reads from the socket without waiting.
  void ReadInput();

  // Whether the socket has something to read within `limit`.
  bool AwaitInput(Duration limit = Duration::max());

  void PutCopyData(std::string_view message);
  void PutCopyEnd();

  void Sleep(Duration duration);

  // From now on waits ignore the stop token, and fail once `limit` has passed.
  void WindDown(Duration limit);

 private:
  using Clock = std::chrono::steady_clock;
  struct Release {
    void operator()(pg_conn* connection) const;
    void operator()(char* memory) const;
  };

  void Establish();
  void Configure();
  void SendBound(const std::string& sql, const std::vector<Parameter>& parameters, Format format);
  void Flush(int accepted);
  bool Await(short events, Duration limit);
  void CancelStatement() noexcept;
  [[noreturn]] void ThrowLost() const;

  Protocol protocol_;
  StopSignal stop_;
  std::optional<Clock::time_point> wind_down_by_;
  std::unique_ptr<pg_conn, Release> connection_;
  std::unique_ptr<char, Release> copy_data_;
  bool copying_ = false;
};

}  // namespace headwater::postgres
