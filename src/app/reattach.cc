#include <format>

#include "app/commands.h"
#include "app/console.h"
#include "app/waiting.h"

namespace headwater::app {

int ReattachCommand(const std::filesystem::path& config_file, const std::string& source,
                    const std::optional<std::string>& shard) {
  const ConsoleWaiting waiting;
  const Config config = LoadConfig(config_file);
  const int64_t count = api::Reattach(config, source, shard, waiting);
  if (count > 0 && config.FindSource(source).has_messages()) {
    Print(std::format("Tables of {} that go on without the messages that are missing: {}.\n",
                      source, FormatCount(count)));
    return kSuccess;
  }
  Print(count == 0 ? std::format("No table of {} has a gap, so nothing was changed.\n", source)
                   : std::format("{} source table{} on from the new log, and writes may resume.\n"
                                 "If any was written to since it caught up, run: headwater verify "
                                 "TABLE --repair\n",
                                 FormatCount(count), count == 1 ? " goes" : "s go"));
  return kSuccess;
}

}  // namespace headwater::app
