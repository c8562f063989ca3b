#include <unistd.h>

#include <format>
#include <iostream>

#include "api/pipeline.h"
#include "app/commands.h"
#include "app/console.h"
#include "base/error.h"

namespace headwater::app {
namespace {

bool Confirm(const SourceConfig& source) {
  if (isatty(STDIN_FILENO) == 0) {
    throw Error(ErrorKind::kConfig, "teardown needs confirmation, and stdin is not a terminal",
                "Add --yes. The source's tables can then be followed again only by a new copy.");
  }
  Say(
      std::format("This drops the slot and publication that Headwater made for source \"{}\".\n"
                  "Its tables stay readable, but can be followed again only by a new copy.\n"
                  "Go on? [y/N] ",
                  source.name));
  std::string answer;
  std::getline(std::cin, answer);
  return FoldCase(answer) == "y" || FoldCase(answer) == "yes";
}

}  // namespace

int TeardownCommand(const std::filesystem::path& config_file, const std::string& source,
                    bool confirmed) {
  const Config config = LoadConfig(config_file);
  if (!confirmed && !Confirm(config.FindSource(source))) {
    Say("Nothing was changed.\n");
    return kFailure;
  }
  for (const std::string& sentence : api::Teardown(config, source)) Print(sentence + "\n");
  return kSuccess;
}

}  // namespace headwater::app
