#include <format>

#include "api/derived.h"
#include "app/commands.h"
#include "app/console.h"
#include "app/waiting.h"

namespace headwater::app {

int BackfillCommand(const std::filesystem::path& config_file, const std::string& table,
                    const std::optional<std::string>& from, const std::optional<std::string>& to) {
  const ConsoleWaiting waiting;
  api::Backfill(OpenConfig(config_file), table, from, to, waiting);
  Print(std::format("{} has been computed again.\n", table));
  return kSuccess;
}

}  // namespace headwater::app
