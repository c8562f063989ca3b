#pragma once

#include <map>
#include <stop_token>
#include <string>

namespace headwater {

// Runs the config's `password_command` with these variables, and returns the line that it prints.
// Throws a transient error if it fails.
std::string RunPasswordCommand(const std::string& command,
                               const std::map<std::string, std::string>& variables,
                               const std::stop_token& stop);

}  // namespace headwater
