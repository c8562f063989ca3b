#include <spdlog/spdlog.h>

#include "api/pipeline.h"
#include "app/commands.h"
#include "app/console.h"
#include "app/text_table.h"
#include "app/waiting.h"

namespace headwater::app {

int RunCommand(const std::filesystem::path& config_file, RunOptions options) {
  const ConsoleWaiting waiting;
  options.on_progress = waiting.on_progress;
  return api::Run(LoadConfig(config_file), options, waiting.stop).empty() ? kSuccess : kFailure;
}

int DryRunCommand(const std::filesystem::path& config_file, const RunOptions& options) {
  const Preview preview = api::DryRun(LoadConfig(config_file), options);
  for (const std::string& action : preview.actions) Print(Printable(action) + "\n");
  for (const Error& error : preview.errors) spdlog::error("{}", error.Describe());
  if (preview.actions.empty() && preview.errors.empty()) Print("Nothing would change.\n");
  return preview.errors.empty() ? kSuccess : kFailure;
}

}  // namespace headwater::app
