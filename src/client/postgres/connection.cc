#include "client/postgres/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <new>
#include <utility>

#include "base/error.h"
#include "client/postgres/column_decoder.h"
#include "client/postgres/connection_errors.h"

namespace headwater::postgres {
namespace {

using std::chrono::seconds;
using Options = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

constexpr int kOldestVersion = 14;
constexpr Duration kCancelLimit = seconds(1);

// We may be the synchronous standby, and would then wait for ourselves at each commit. With row
// security off, a policy that applies to us is an error instead of missing rows.
constexpr std::string_view kSessionSql = R"(;
  set search_path = '';
  set standard_conforming_strings = on;
  set synchronous_commit = local;
  set row_security = off;
  set default_transaction_isolation = 'read committed';
  set jit = off;
  set statement_timeout = 0;
  set idle_session_timeout = 0;
  set idle_in_transaction_session_timeout = 0;)";

int64_t ParseInt(std::string_view text) {
  int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

// Settings before "dbname" are defaults that the URL may override. Those after it hold regardless.
PGconn* StartConnecting(const std::string& url, const std::optional<std::string>& password,
                        Protocol protocol) {
  const std::array<std::pair<const char*, const char*>, 10> settings = {{
      {"application_name", "headwater"},
      {"connect_timeout", "10"},
      {"keepalives_idle", "30"},
      {"keepalives_interval", "10"},
      {"keepalives_count", "3"},
      {"tcp_user_timeout", "60000"},
      {"dbname", url.c_str()},
      {"password", password ? password->c_str() : nullptr},
      {"client_encoding", "UTF8"},
      {"replication", protocol == Protocol::kReplication ? "database" : "false"},
  }};
  std::array<const char*, settings.size() + 1> keywords{};
  std::array<const char*, settings.size() + 1> values{};
  for (size_t i = 0; i < settings.size(); ++i) std::tie(keywords[i], values[i]) = settings[i];
  return PQconnectStartParams(keywords.data(), values.data(), /*expand_dbname=*/1);
}

// libpq leaves this limit to callers that connect without blocking.
Duration ConnectTimeout(PGconn* connection) {
  const Options options(PQconninfo(connection), PQconninfoFree);
  for (const PQconninfoOption* option = options.get(); option && option->keyword; ++option) {
    if (std::string_view(option->keyword) == "connect_timeout" && option->val != nullptr) {
      if (const int64_t limit = ParseInt(option->val); limit > 0) return seconds(limit);
    }
  }
  return std::chrono::days(1);
}

// Parameters as the parallel arrays that libpq takes.
struct BoundParameters {
  explicit BoundParameters(const std::vector<Parameter>& parameters) {
    for (const Parameter& parameter : parameters) {
      types.push_back(parameter.type);
      values.push_back(parameter.value.c_str());
      lengths.push_back(static_cast<int>(parameter.value.size()));
      formats.push_back(parameter.format == Format::kBinary ? 1 : 0);
    }
  }

  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
};

std::string_view OrEmpty(const char* text) { return text == nullptr ? "" : text; }

}  // namespace

std::string QuoteLiteral(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + '\'';
}

void Result::Clear::operator()(pg_result* result) const { PQclear(result); }

int Result::rows() const { return PQntuples(result_.get()); }

bool Result::IsNull(int row, int column) const {
  return PQgetisnull(result_.get(), row, column) != 0;
}

std::string_view Result::View(int row, int column) const {
  const char* const value = PQgetvalue(result_.get(), row, column);
  Assert(value != nullptr, "a result has the cell that its query selects");
  return {value, static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

int64_t Result::Int(int row, int column) const { return ParseInt(View(row, column)); }

bool Result::StartsCopy() const {
  const ExecStatusType status = PQresultStatus(result_.get());
  return status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
}

void Connection::Release::operator()(pg_conn* connection) const { PQfinish(connection); }
void Connection::Release::operator()(char* memory) const { PQfreemem(memory); }

Connection::Connection(const Login& login, const std::stop_token& stop, Protocol protocol)
    : protocol_(protocol), stop_(stop) {
  connection_.reset(StartConnecting(login.url, login.FetchPassword(stop), protocol));
  if (!connection_) throw std::bad_alloc();
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  Establish();
  Configure();
}

Connection::~Connection() {
  if (protocol_ == Protocol::kSql && PQtransactionStatus(connection_.get()) == PQTRANS_ACTIVE) {
    CancelStatement();
  }
}

void Connection::Establish() {
  PGconn* const connection = connection_.get();
  // This is the only way to learn the SQLSTATE of a refusal.
  PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
  const Duration limit = ConnectTimeout(connection);
  const Clock::time_point deadline = Clock::now() + limit;
  PostgresPollingStatusType status = PGRES_POLLING_WRITING;
  while (status != PGRES_POLLING_OK) {
    if (PQstatus(connection) == CONNECTION_BAD) {
      throw ConnectFailure(PQerrorMessage(connection), user(), protocol_);
    }
    if (!Await(status == PGRES_POLLING_READING ? POLLIN : POLLOUT,
               std::chrono::ceil<Duration>(deadline - Clock::now()))) {
      throw ConnectFailure(std::format("the server at \"{}\", port {} did not answer within {}",
                                       OrEmpty(PQhost(connection)), OrEmpty(PQport(connection)),
                                       FormatDuration(limit)),
                           user(), protocol_);
    }
    status = PQconnectPoll(connection);
  }
  PQsetErrorVerbosity(connection, PQERRORS_TERSE);
  if (PQsetnonblocking(connection, 1) != 0) ThrowLost();
}

void Connection::Configure() {
  if (major_version() < kOldestVersion) {
    throw Error(ErrorKind::kConfig, std::format("the server runs Postgres {}", major_version()),
                std::format("Upgrade it to Postgres {} or later.", kOldestVersion));
  }
  Execute(std::format("{}{}{}", kValueSettingsSql, kSessionSql,
                      major_version() >= 17 ? "set transaction_timeout = 0" : ""));
}

int Connection::major_version() const { return PQserverVersion(connection_.get()) / 10000; }
int Connection::minor_version() const { return PQserverVersion(connection_.get()) % 10000; }
int Connection::backend_pid() const { return PQbackendPID(connection_.get()); }
std::string Connection::user() const { return std::string(OrEmpty(PQuser(connection_.get()))); }
std::string Connection::database() const { return std::string(OrEmpty(PQdb(connection_.get()))); }

Result Connection::Execute(const std::string& sql) {
  Send(sql);
  return LastResult();
}

Result Connection::Query(const std::string& sql, const std::vector<Parameter>& parameters) {
  SendBound(sql, parameters, Format::kText);
  return LastResult();
}

void Connection::SendForRows(const std::string& sql, const std::vector<Parameter>& parameters,
                             int rows) {
  SendBound(sql, parameters, Format::kBinary);
  Assert(PQsetChunkedRowsMode(connection_.get(), rows) == 1,
         "the statement has given no result yet");
}

void Connection::SendBound(const std::string& sql, const std::vector<Parameter>& parameters,
                           Format format) {
  const BoundParameters bound(parameters);
  Flush(PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(parameters.size()),
                          bound.types.data(), bound.values.data(), bound.lengths.data(),
                          bound.formats.data(), format == Format::kBinary ? 1 : 0));
}

void Connection::Prepare(const std::string& name, const std::string& sql) {
  Flush(PQsendPrepare(connection_.get(), name.c_str(), sql.c_str(), 0, nullptr));
  LastResult();
}

Result Connection::QueryPrepared(const std::string& name,
                                 const std::vector<Parameter>& parameters) {
  const BoundParameters bound(parameters);
  Flush(PQsendQueryPrepared(connection_.get(), name.c_str(), static_cast<int>(parameters.size()),
                            bound.values.data(), bound.lengths.data(), bound.formats.data(), 0));
  return LastResult();
}

void Connection::Send(const std::string& sql) {
  Flush(PQsendQuery(connection_.get(), sql.c_str()));
}

bool Connection::AwaitResult(Duration limit) {
  while (PQisBusy(connection_.get()) != 0) {
    if (!AwaitInput(limit)) return false;
    ReadInput();
  }
  return true;
}

std::optional<Result> Connection::NextResult() {
  AwaitResult(Duration::max());
  PGresult* const raw = PQgetResult(connection_.get());
  if (raw == nullptr) return std::nullopt;
  Result result(raw);
  if (PQresultStatus(raw) != PGRES_FATAL_ERROR) {
    copying_ = result.StartsCopy();
    return result;
  }
  const std::string_view state = OrEmpty(PQresultErrorField(raw, PG_DIAG_SQLSTATE));
  if (state.empty()) ThrowLost();
  // After an ERROR the session goes on, once the server has said that it is ready.
  if (OrEmpty(PQresultErrorField(raw, PG_DIAG_SEVERITY_NONLOCALIZED)) == "ERROR") LastResult();
  throw StatementFailure(state, OrEmpty(PQresultErrorField(raw, PG_DIAG_MESSAGE_PRIMARY)),
                         protocol_);
}

Result Connection::LastResult() {
  Result last;
  while (std::optional<Result> next = NextResult()) {
    last = *std::move(next);
    if (copying_) break;
  }
  return last;
}

std::optional<std::string_view> Connection::TakeCopyData() {
  copy_data_.reset();
  char* data = nullptr;
  const int size = PQgetCopyData(connection_.get(), &data, /*async=*/1);
  if (size > 0) {
    copy_data_.reset(data);
    return std::string_view(data, size);
  }
  if (size < -1) ThrowLost();
  copying_ = size == 0;
  return std::nullopt;
}

void Connection::ReadInput() {
  PGconn* const connection = connection_.get();
  if (PQconsumeInput(connection) == 0) ThrowLost();
  if (protocol_ != Protocol::kReplication) return;
  if (PQsslInUse(connection) == 0 && PQgssEncInUse(connection) == 0) return;
  // One call reads one encrypted record, and a walsender puts each message in its own. A failure
  // here shows at the next call, after what came before it has been taken.
  constexpr int kMaxRecords = 512;
  pollfd socket{.fd = PQsocket(connection), .events = POLLIN};
  for (int records = 1; records < kMaxRecords && poll(&socket, 1, 0) > 0; ++records) {
    if (PQconsumeInput(connection) == 0) break;
  }
}

bool Connection::AwaitInput(Duration limit) { return Await(POLLIN, limit); }

void Connection::PutCopyData(std::string_view message) {
  Flush(PQputCopyData(connection_.get(), message.data(), static_cast<int>(message.size())));
}

void Connection::PutCopyEnd() { Flush(PQputCopyEnd(connection_.get(), nullptr)); }

void Connection::Sleep(Duration duration) { Await(0, duration); }

void Connection::WindDown(Duration limit) {
  stop_.Ignore();
  wind_down_by_ = Clock::now() + limit;
}

// `accepted` is what the libpq call that queued the output returned.
void Connection::Flush(int accepted) {
  if (accepted != 1) ThrowLost();
  while (const int unsent = PQflush(connection_.get())) {
    if (unsent < 0) ThrowLost();
    Await(POLLIN | POLLOUT, Duration::max());
    ReadInput();
  }
}

// Whether one of `events` happened on the socket within `limit`.
bool Connection::Await(short events, Duration limit) {
  const int socket = PQsocket(connection_.get());
  if (socket < 0) ThrowLost();
  const Clock::time_point deadline =
      std::min(Clock::now() + std::min<Duration>(limit, std::chrono::years(100)),
               wind_down_by_.value_or(Clock::time_point::max()));
  const StopSignal::Wait wait = stop_.Await(events == 0 ? -1 : socket, events, deadline);
  if (wait == StopSignal::Wait::kStopped || (wind_down_by_ && Clock::now() >= *wind_down_by_)) {
    throw Error(ErrorKind::kCancelled, "stopped while waiting for the server");
  }
  return wait == StopSignal::Wait::kReady;
}

// A server that waits for a lock does not notice that its client has gone.
void Connection::CancelStatement() noexcept {
  const std::unique_ptr<PGcancelConn, decltype(&PQcancelFinish)> cancel(
      PQcancelCreate(connection_.get()), PQcancelFinish);
  if (!cancel || PQcancelStart(cancel.get()) == 0) return;
  const pg_usec_time_t deadline = PQgetCurrentTimeUSec() + kCancelLimit.count();
  PostgresPollingStatusType status = PGRES_POLLING_WRITING;
  while ((status == PGRES_POLLING_READING || status == PGRES_POLLING_WRITING) &&
         PQsocketPoll(PQcancelSocket(cancel.get()), status == PGRES_POLLING_READING ? 1 : 0,
                      status == PGRES_POLLING_WRITING ? 1 : 0, deadline) > 0) {
    status = PQcancelPoll(cancel.get());
  }
}

void Connection::ThrowLost() const { throw ConnectionLost(PQerrorMessage(connection_.get())); }

}  // namespace headwater::postgres
