#include "client/mysql/connection.h"

#include <fcntl.h>
#include <mariadb/errmsg.h>
#include <mariadb/mysql.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <charconv>
#include <format>
#include <mutex>
#include <system_error>
#include <utility>

// It needs mysql.h before it.
#include <mariadb/ma_pvio.h>

#include "base/error.h"
#include "client/mysql/connection_errors.h"
#include "client/password_command.h"

namespace headwater::mysql {
namespace {

constexpr int kOldestVersion = 80000;
constexpr unsigned kConnectSeconds = 10;
constexpr size_t kMaxPacketBytes = kGiB;
constexpr Duration kForEver = std::chrono::years(100);

// Bounds may be dates that only a lenient mode stores. A slow lake must not time the server out.
constexpr const char* kSessionSql = R"(
  set names utf8mb4, character_set_results = binary, time_zone = '+00:00', autocommit = 1,
      sql_mode = 'ALLOW_INVALID_DATES', transaction_isolation = 'READ-COMMITTED',
      sql_select_limit = 18446744073709551615, sql_big_selects = 1, max_execution_time = 0,
      information_schema_stats_expiry = 0, cte_max_recursion_depth = 1000,
      net_write_timeout = 31536000, wait_timeout = 31536000
      /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */)";

// The library's callbacks take no argument of ours.
thread_local Connection* in_use = nullptr;
thread_local const Login* logging_in = nullptr;

// How the library's TLS session begins. Its own header needs one that is not installed.
struct TlsSession {
  void* data;
  MARIADB_PVIO* socket;
  SSL* ssl;
};

// The library's own check knows only one mode, and trusts any certificate on loopback.
int VerifyServer(TlsSession* session, unsigned /*flags*/) {
  const Login& login = *logging_in;
  X509* const certificate = SSL_get0_peer_certificate(session->ssl);
  const long verdict = SSL_get_verify_result(session->ssl);
  const char* fault = nullptr;
  if (login.tls >= TlsMode::kVerifyCa && (certificate == nullptr || verdict != X509_V_OK)) {
    fault = X509_verify_cert_error_string(verdict);
  } else if (login.tls == TlsMode::kVerifyIdentity &&
             X509_check_host(certificate, login.host.c_str(), 0, 0, nullptr) != 1 &&
             X509_check_ip_asc(certificate, login.host.c_str(), 0) != 1) {
    fault = "it is made out to another host";
  }
  MYSQL* const mysql = session->socket->mysql;
  mysql->net.tls_verify_status =
      fault != nullptr ? MARIADB_TLS_VERIFY_ERROR : MARIADB_TLS_VERIFY_OK;
  mysql->net.last_errno = 0;
  if (fault == nullptr) return 0;
  mysql->methods->set_error(mysql, CR_SSL_CONNECTION_ERROR, "HY000",
                            "its certificate is not trusted: %s", fault);
  return 1;
}

void SetTlsOptions(MYSQL* mysql, const Login& login) {
  // To "verify" makes the library refuse a server without TLS before it sends the password.
  const auto insists = static_cast<my_bool>(login.tls >= TlsMode::kRequired);
  const auto tries = static_cast<my_bool>(login.tls != TlsMode::kDisabled);
  mysql_optionsv(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &insists);
  mysql_optionsv(mysql, MYSQL_OPT_SSL_ENFORCE, &tries);
  mysql_optionsv(mysql, MARIADB_OPT_TLS_VERIFICATION_CALLBACK, VerifyServer);
  mysql_optionsv(
      mysql, MARIADB_OPT_RESTRICTED_AUTH,
      insists != 0
          ? "caching_sha2_password,sha256_password,mysql_native_password,mysql_clear_password"
          : "caching_sha2_password,sha256_password,mysql_native_password");
  for (const auto& [option, file] : {std::pair{MYSQL_OPT_SSL_CA, &login.tls_ca},
                                     {MYSQL_OPT_SSL_CERT, &login.tls_certificate},
                                     {MYSQL_OPT_SSL_KEY, &login.tls_key}}) {
    if (tries != 0 && !file->empty()) mysql_optionsv(mysql, option, file->c_str());
  }
  // With no authority named, the library would parse all of the system's for each connection.
  if (tries != 0 && login.tls < TlsMode::kVerifyCa)
    mysql_optionsv(mysql, MYSQL_OPT_SSL_CAPATH, "/dev/null");
}

// Without blocking, each of the library's waits goes through OnWait.
void SetSocketOptions(int socket) {
  fcntl(socket, F_SETFL, fcntl(socket, F_GETFL) | O_NONBLOCK);
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  for (const auto& [option, value] :
       {std::pair{TCP_KEEPIDLE, 30}, {TCP_KEEPINTVL, 10}, {TCP_KEEPCNT, 3}})
    setsockopt(socket, IPPROTO_TCP, option, &value, sizeof value);
}

MYSQL* NewHandle() {
  static std::once_flag initialised;
  std::call_once(initialised, [] { mysql_library_init(0, nullptr, nullptr); });
  MYSQL* const mysql = mysql_init(nullptr);
  if (mysql == nullptr) throw std::bad_alloc();
  return mysql;
}

std::string Quote(std::string_view text, char quote, bool escapes_backslash) {
  std::string quoted(1, quote);
  for (const char c : text)
    quoted.append(c == quote || (escapes_backslash && c == '\\') ? 2 : 1, c);
  return quoted + quote;
}

}  // namespace

std::string QuoteName(std::string_view name) { return Quote(name, '`', false); }
std::string QuoteLiteral(std::string_view text) { return Quote(text, '\'', true); }

std::string QuoteName(const TableName& table) {
  return QuoteName(table.schema) + "." + QuoteName(table.name);
}

int64_t Row::Int(size_t column) const {
  int64_t value = 0;
  std::from_chars(View(column).begin(), View(column).end(), value);
  return value;
}

// The rows of a statement, read one at a time.
class Connection::Result {
 public:
  Result(Connection& connection, const std::string& sql) : connection_(connection) {
    if (mysql_real_query(connection.Use(), sql.data(), sql.size()) != 0) connection.ThrowFailure();
    rows_ = mysql_use_result(connection.Use());
  }
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;

  // Freeing would first read the rows that are left.
  ~Result() {
    if (rows_ == nullptr) return;
    if (!ended_) mariadb_cancel(connection_.Use());
    mysql_free_result(rows_);
  }

  std::optional<Row> Next() {
    MYSQL* const mysql = connection_.Use();
    char* const* const cells = rows_ != nullptr ? mysql_fetch_row(rows_) : nullptr;
    if (cells != nullptr) return Row({cells, mysql_num_fields(rows_)}, mysql_fetch_lengths(rows_));
    ended_ = true;
    if (mysql_errno(mysql) != 0) connection_.ThrowFailure();
    return std::nullopt;
  }

  std::string NameOf(unsigned column) const {
    return mysql_fetch_field_direct(rows_, column)->name;
  }

 private:
  Connection& connection_;
  MYSQL_RES* rows_ = nullptr;
  bool ended_ = false;
};

Connection::Connection(const Login& login, const std::stop_token& stop)
    : login_(login),
      stop_(stop),
      silence_limit_(std::chrono::seconds(kConnectSeconds)),
      mysql_(NewHandle(), mysql_close) {
  Establish(login, login.password_command.empty()
                       ? login.password
                       : RunPasswordCommand(login.password_command,
                                            {{"MYSQL_HOST", login.host},
                                             {"MYSQL_TCP_PORT", std::to_string(login.port)},
                                             {"MYSQL_USER", login.user}},
                                            stop));
  CheckServer();
  Execute(kSessionSql);
  silence_limit_ = kForEver;
}

Connection::~Connection() {
  silence_limit_ = {};
  Use();
  mysql_.reset();
}

void Connection::Establish(const Login& login, const std::string& password) {
  MYSQL* const mysql = Use();
  const unsigned protocol = MYSQL_PROTOCOL_TCP;
  const unsigned no = 0;
  mysql_optionsv(mysql, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_optionsv(mysql, MYSQL_OPT_LOCAL_INFILE, &no);
  mysql_optionsv(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &kConnectSeconds);
  mysql_optionsv(mysql, MYSQL_OPT_MAX_ALLOWED_PACKET, &kMaxPacketBytes);
  mysql_optionsv(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_optionsv(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "headwater");
  mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, OnWait);
  SetTlsOptions(mysql, login);
  logging_in = &login;
  if (mysql_real_connect(mysql, login.host.c_str(), login.user.c_str(), password.c_str(), nullptr,
                         login.port, nullptr, 0) == nullptr) {
    ThrowFailure();
  }
  established_ = true;
  SetSocketOptions(mysql_get_socket(mysql));
}

void Connection::CheckServer() const {
  const std::string_view name = mysql_get_server_info(mysql_.get());
  if (mariadb_connection(mysql_.get()) != 0) {
    throw Error(
        ErrorKind::kConfig,
        std::format("the server is MariaDB ({}), whose binlog and GTIDs are not MySQL's", name),
        "Headwater follows MySQL 8.0 and later, and not MariaDB.");
  }
  if (version() < kOldestVersion) {
    throw Error(ErrorKind::kConfig, std::format("the server runs MySQL {}", name),
                "Upgrade it to MySQL 8.0 or later.");
  }
}

int Connection::version() const { return static_cast<int>(mysql_get_server_version(mysql_.get())); }
bool Connection::is_encrypted() const { return mysql_get_ssl_cipher(mysql_.get()) != nullptr; }

std::string Connection::Account() {
  const std::string account = Value("select current_user()");
  const size_t at = account.rfind('@');
  return QuoteLiteral(account.substr(0, at)) + "@" + QuoteLiteral(account.substr(at + 1));
}

void Connection::Execute(const std::string& sql) {
  ForEachRow(sql, [](const Row&) {});
}

void Connection::ForEachRow(const std::string& sql, const std::function<void(const Row&)>& visit) {
  Result result(*this, sql);
  while (const std::optional<Row> row = result.Next()) visit(*row);
}

std::vector<std::pair<std::string, std::string>> Connection::NamedCells(const std::string& sql) {
  std::vector<std::pair<std::string, std::string>> cells;
  Result result(*this, sql);
  while (const std::optional<Row> row = result.Next()) {
    for (size_t at = cells.size(); at < row->size(); ++at)
      cells.emplace_back(result.NameOf(at), row->View(at));
  }
  return cells;
}

std::string Connection::Value(const std::string& sql) {
  const auto cells = NamedCells(sql);
  return cells.empty() ? "" : cells.front().second;
}

bool Connection::ReadRows(const std::string& sql, const std::function<bool(const Row&)>& visit) {
  Result result(*this, sql);
  while (const std::optional<Row> row = result.Next()) {
    if (!visit(*row)) return false;
  }
  return true;
}

void Connection::SendCommand(uint8_t command, std::string_view arguments) {
  MYSQL* const mysql = Use();
  if (mysql->methods->db_command(mysql, static_cast<enum_server_command>(command), arguments.data(),
                                 arguments.size(), /*skip_check=*/1, nullptr) != 0) {
    ThrowFailure();
  }
}

bool Connection::AwaitPacket(Duration limit) {
  const MARIADB_PVIO* const socket = mysql_->net.pvio;
  if (socket == nullptr || socket->cache_pos < socket->cache + socket->cache_size) return true;
  const auto* const session = static_cast<const TlsSession*>(socket->ctls);
  if (session != nullptr && SSL_has_pending(session->ssl) != 0) return true;
  const bool ready = Await(mysql_get_socket(mysql_.get()), POLLIN, limit);
  if (last_wait_ == StopSignal::Wait::kStopped) ThrowFailure();
  return ready;
}

std::string_view Connection::ReadPacket() {
  const unsigned long size = mysql_net_read_packet(Use());
  if (size == packet_error) ThrowFailure();
  return {reinterpret_cast<const char*>(mysql_->net.read_pos), size};
}

void Connection::Sleep(Duration duration) {
  Await(-1, 0, duration);
  if (last_wait_ == StopSignal::Wait::kStopped) ThrowFailure();
}

st_mysql* Connection::Use() {
  in_use = this;
  last_wait_ = StopSignal::Wait::kReady;
  return mysql_.get();
}

bool Connection::Await(int socket, short events, Duration limit) {
  last_wait_ = stop_.Await(socket, events, StopSignal::Clock::now() + limit);
  return last_wait_ == StopSignal::Wait::kReady;
}

int Connection::OnWait(int socket, char is_read, int /*timeout_millis*/) noexcept {
  Connection& self = *in_use;
  if (!self.Await(socket, is_read != 0 ? POLLIN : POLLOUT, self.silence_limit_)) return 0;
  if (self.established_ || is_read != 0) return 1;
  // The library would report any failure to connect as "in progress".
  socklen_t size = sizeof self.socket_error_;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &self.socket_error_, &size);
  return self.socket_error_ == 0 ? 1 : 0;
}

void Connection::ThrowFailure() const {
  if (last_wait_ == StopSignal::Wait::kStopped)
    throw Error(ErrorKind::kCancelled, "stopped while waiting for the server");
  const unsigned code = mysql_errno(mysql_.get());
  std::string report = mysql_error(mysql_.get());
  if (socket_error_ != 0) report = std::system_category().message(socket_error_);
  if (last_wait_ == StopSignal::Wait::kTimedOut)
    report = "it did not answer within " + FormatDuration(silence_limit_);
  throw established_ ? CommandFailure(code, report, login_) : ConnectFailure(code, report, login_);
}

}  // namespace headwater::mysql
