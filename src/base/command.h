#pragma once

#include <map>
#include <stop_token>
#include <string>

#include "base/units.h"

namespace headwater {

// Runs the user's text with /bin/sh, and returns what it printed to stdout. `variables` are added
// to its environment, and its stderr is ours. Throws a transient error, which quotes neither the
// text nor the output, if it fails, prints more than 64 KiB or outlasts `limit`.
std::string RunShellCommand(const std::string& text,
                            const std::map<std::string, std::string>& variables, Duration limit,
                            const std::stop_token& stop);

}  // namespace headwater
