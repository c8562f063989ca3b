#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "base/units.h"

namespace headwater {

// Runs the user's text with /bin/sh, and returns what it printed to stdout. `variables` are added
// to its environment, and its stderr is ours. Throws a transient error, which quotes neither the
// text nor the output, if it fails, prints more than 64 KiB or outlasts `limit`.
std::string RunShellCommand(const std::string& text,
                            const std::map<std::string, std::string>& variables, Duration limit,
                            const std::stop_token& stop, const std::filesystem::path& folder = ".");

class Shell;

// Likewise, for a command that stays, and answers each line of its stdin with one on its stdout.
// Destroying it kills the command, and after an error it is of no more use.
class LineCommand {
 public:
  LineCommand(const std::string& text, const std::filesystem::path& folder, std::stop_token stop);
  ~LineCommand();

  // Neither line has its end. It waits until `stop`. A longer answer is an input error.
  std::string Ask(std::string line, int64_t max_bytes);

 private:
  std::unique_ptr<Shell> shell_;
  std::stop_token stop_;
};

}  // namespace headwater
