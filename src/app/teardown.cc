#include <unistd.h>

#include <format>
#include <iostream>

#include "api/pipeline.h"
#include "app/commands.h"
#include "app/console.h"
#include "base/error.h"

namespace headwater::app {
namespace {

bool Confirm(const std::string& subject) {
  if (isatty(STDIN_FILENO) == 0) {
    throw Error(ErrorKind::kConfig, "teardown needs confirmation, and stdin is not a terminal",
                "Add --yes. The source's tables can then be followed again only by a new copy.");
  }
  Say(
      std::format("This drops the slot and publication that Headwater made for {}.\n"
                  "Its tables stay readable, but can be followed again only by a new copy.\n"
                  "Go on? [y/N] ",
                  subject));
  std::string answer;
  std::getline(std::cin, answer);
  return FoldCase(answer) == "y" || FoldCase(answer) == "yes";
}

}  // namespace

int TeardownCommand(const std::filesystem::path& config_file, const std::string& source,
                    const std::optional<std::string>& shard, bool confirmed) {
  const Config config = LoadConfig(config_file);
  const SourceConfig& wanted = config.FindSource(source);
  if (wanted.has_messages()) {
    Print(
        std::format("Nothing is kept for Headwater at {}, so there is nothing to drop.\n", source));
    return kSuccess;
  }
  const std::string subject = std::format(
      "{}source \"{}\"", shard ? "shard " + wanted.FindHost(*shard).name + " of " : "", source);
  if (!confirmed && !wanted.is_mysql && !Confirm(subject)) {
    Say("Nothing was changed.\n");
    return kFailure;
  }
  const std::vector<Error> errors =
      api::Teardown(wanted, shard, [](const std::string& sentence) { Print(sentence + "\n"); });
  for (const Error& error : errors) Say(std::format("error: {}\n", error.Describe()));
  return errors.empty() ? kSuccess : kFailure;
}

}  // namespace headwater::app
