#include <format>

#include "api/history.h"
#include "app/commands.h"
#include "app/console.h"

namespace headwater::app {

int PauseCommand(const std::filesystem::path& config_file, const std::string& table, bool pause) {
  const bool changed = api::SetPaused(LoadConfig(config_file), table, pause);
  if (!pause) {
    Print(std::format("{} {}.\n", table, changed ? "is resumed" : "was not paused"));
    return kSuccess;
  }
  Print(std::format("{} is paused. Its source retains the log until: headwater resume {}\n", table,
                    table));
  return kSuccess;
}

}  // namespace headwater::app
