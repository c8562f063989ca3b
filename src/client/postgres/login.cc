#include "client/postgres/login.h"

#include <libpq-fe.h>

#include <map>
#include <memory>

#include "client/password_command.h"
#include "client/postgres/connection_errors.h"

namespace headwater::postgres {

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
  return RunPasswordCommand(password_command, variables, stop);
}

}  // namespace headwater::postgres
