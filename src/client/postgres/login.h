#pragma once

#include <optional>
#include <stop_token>
#include <string>

namespace headwater::postgres {

// Where to connect, and as whom. Either text may hold a secret: never show them.
struct Login {
  std::string url;               // Anything that libpq takes.
  std::string password_command;  // If not empty, it prints the password.

  // Runs the command, if there is one, with the url's PGHOST, PGPORT, PGUSER and PGDATABASE.
  // Throws a config error for a malformed url, and a transient one if the command fails.
  std::optional<std::string> FetchPassword(const std::stop_token& stop) const;
};

}  // namespace headwater::postgres
