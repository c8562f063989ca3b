#include <format>

#include "app/commands.h"
#include "app/console.h"
#include "app/waiting.h"

namespace headwater::app {

int ResyncCommand(const std::filesystem::path& config_file, const std::string& table,
                  const std::optional<std::string>& shard) {
  const ConsoleWaiting waiting;
  const int64_t shards = api::Resync(OpenConfig(config_file), table, shard, waiting);
  Print(std::format("{} has been read again{}.\n", table,
                    shards == 1 ? "" : std::format(", in {} shards", FormatCount(shards))));
  return kSuccess;
}

}  // namespace headwater::app
