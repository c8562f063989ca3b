#include "client/mysql/connection_errors.h"

#include <mariadb/errmsg.h>
#include <mariadb/mysqld_error.h>

#include <format>

namespace headwater::mysql {
namespace {

// MariaDB's headers lack MySQL's later codes, or give them other meanings.
constexpr unsigned kAccountLocked = 3118;
constexpr unsigned kSecureTransportRequired = 3159;
constexpr unsigned kCannotReadBinlog = 1236;

}  // namespace

Error ConnectFailure(unsigned code, std::string_view report, const Login& login) {
  const std::string message = std::format("cannot connect to {}: {}", login.Address(), report);
  switch (code) {
    case ER_ACCESS_DENIED_ERROR:
    case ER_ACCESS_DENIED_NO_PASSWORD_ERROR:
      return {ErrorKind::kConfig, message,
              "Correct the user and password in the url, or its password_command."};
    case ER_HOST_NOT_PRIVILEGED:
    case ER_MUST_CHANGE_PASSWORD_LOGIN:
    case kAccountLocked:
      return {ErrorKind::kConfig, message, "Let the user log in from this host."};
    case kSecureTransportRequired:
      return {ErrorKind::kConfig, message, "Take ssl-mode=DISABLED out of the url."};
    case CR_AUTH_PLUGIN_ERR:
    case CR_AUTH_PLUGIN_CANNOT_LOAD:
    case CR_PLUGIN_NOT_ALLOWED:
      return {ErrorKind::kConfig, message,
              "Give the user caching_sha2_password. A password is sent in the clear, as IAM needs, "
              "only with ssl-mode=REQUIRED or stricter."};
    case CR_SSL_CONNECTION_ERROR:
      return {ErrorKind::kTransient, message,
              "Check ssl-mode and ssl-ca in the url, and the server's certificate."};
    default:
      return {ErrorKind::kTransient, message,
              "Check that the server is running, and the host and port in the url."};
  }
}

Error CommandFailure(unsigned code, std::string_view report, const Login& login) {
  switch (code) {
    case ER_ACCESS_DENIED_ERROR:
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
      return {ErrorKind::kConfig, std::string(report),
              "Run `headwater doctor`, which prints the grant that is missing."};
    case ER_NO_SUCH_TABLE:
    case ER_BAD_DB_ERROR:
    case ER_BAD_FIELD_ERROR:
    case ER_KEY_DOES_NOT_EXISTS:
    case ER_TABLESPACE_DISCARDED:
    case kCannotReadBinlog:
      return {ErrorKind::kInput, std::string(report)};
    // These quote the statement, which may hold a key.
    case ER_PARSE_ERROR:
    case ER_WRONG_VALUE:
    case ER_TRUNCATED_WRONG_VALUE:
    case ER_INVALID_CHARACTER_STRING:
      return {ErrorKind::kInput, std::format("the server refused a query with error {}", code)};
    case CR_SERVER_LOST:
    case CR_SERVER_GONE_ERROR:
    case CR_SSL_CONNECTION_ERROR:
      return {ErrorKind::kTransient, std::format("lost the connection to {}", login.Address()),
              "Check the server and the network. Nothing committed is lost."};
    default:
      return {ErrorKind::kTransient, std::format("{} (error {})", report, code),
              "Check the server's error log. Nothing committed is lost."};
  }
}

}  // namespace headwater::mysql
