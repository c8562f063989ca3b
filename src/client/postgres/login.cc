#include "client/postgres/login.h"

#include <libpq-fe.h>

#include <map>
#include <memory>

#include "base/command.h"
#include "client/postgres/connection_errors.h"

namespace headwater::postgres {
namespace {

constexpr Duration kCommandLimit = std::chrono::seconds(30);

}  // namespace

std::optional<std::string> Login::FetchPassword(const std::stop_token& stop) const {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options || MisplacesPassword(url)) throw MalformedUrl();
  if (password_command.empty()) return std::nullopt;

  std::map<std::string, std::string> variables;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    const std::string_view name = option->keyword;
    if (name != "host" && name != "port" && name != "user" && name != "dbname") continue;
    for (const char* value : std::initializer_list<const char*>{
             option->val, std::getenv(option->envvar), option->compiled}) {
      if (value != nullptr) variables.emplace(option->envvar, value);
    }
  }
  try {
    std::string password = RunShellCommand(password_command, variables, kCommandLimit, stop);
    password.erase(password.find_last_not_of("\r\n") + 1);
    if (!password.empty()) return password;
    throw Error(ErrorKind::kTransient, "it printed nothing", "Have it print the password.");
  } catch (const Error& error) {
    throw error.About("password_command");
  }
}

}  // namespace headwater::postgres
