#include <format>

#include "api/history.h"
#include "app/commands.h"
#include "app/console.h"

namespace headwater::app {

int RollbackCommand(const std::filesystem::path& config_file, const std::string& table,
                    const std::string& when) {
  const api::SnapshotReport target = api::Rollback(OpenConfig(config_file), table, when);
  Print(std::format("{} is paused, with the rows of {}.\n", table, target.ToString()));
  return kSuccess;
}

}  // namespace headwater::app
