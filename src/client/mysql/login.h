#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headwater::mysql {

// As the `mysql` client's --ssl-mode. Each asks for more than the one before.
enum class TlsMode { kDisabled, kPreferred, kRequired, kVerifyCa, kVerifyIdentity };

// Where to connect, and as whom. The password and its command are secrets: never show them.
struct Login {
  std::string host;
  uint16_t port = 3306;
  std::string user;
  std::string password;
  std::string database;  // That of a table whose name has none. May be empty.
  TlsMode tls = TlsMode::kPreferred;
  std::string tls_ca;
  std::string tls_certificate;
  std::string tls_key;
  std::string password_command;  // If not empty, it prints the password.

  // Reads mysql://user:password@host:port/database?ssl-mode=...&ssl-ca=...&ssl-cert=...&ssl-key=...
  // Throws a config error that quotes nothing of it.
  static Login Parse(const std::string& url);

  std::string Address() const;
};

inline bool IsUrl(std::string_view url) { return url.starts_with("mysql://"); }

}  // namespace headwater::mysql
