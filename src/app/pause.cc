#include <format>

#include "api/history.h"
#include "api/requests.h"
#include "app/commands.h"
#include "app/console.h"

namespace headwater::app {

int PauseCommand(const std::filesystem::path& config_file, const std::string& table, bool pause) {
  const Config config = OpenConfig(config_file);
  const bool changed = api::SetPaused(config, table, pause);
  if (!pause && !changed && api::Approve(config, table)) {
    Print(std::format("The schema change of {} is approved.\n", table));
    return kSuccess;
  }
  if (!pause) {
    Print(std::format("{} {}.\n", table, changed ? "is resumed" : "was not paused"));
    return kSuccess;
  }
  Print(
      std::format("{} is paused. Its source retains the log, up to max_retained_log, until: "
                  "headwater resume {}\n",
                  table, table));
  return kSuccess;
}

}  // namespace headwater::app
