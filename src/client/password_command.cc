#include "client/password_command.h"

#include "base/command.h"
#include "base/error.h"

namespace headwater {

std::string RunPasswordCommand(const std::string& command,
                               const std::map<std::string, std::string>& variables,
                               const std::stop_token& stop) {
  constexpr Duration kLimit = std::chrono::seconds(30);
  try {
    std::string password = RunShellCommand(command, variables, kLimit, stop);
    password.erase(password.find_last_not_of("\r\n") + 1);
    if (!password.empty()) return password;
    throw Error(ErrorKind::kTransient, "it printed nothing", "Have it print the password.");
  } catch (const Error& error) {
    throw error.About("password_command");
  }
}

}  // namespace headwater
