#include "api/wait.h"

#include <format>

#include "app/commands.h"
#include "app/console.h"
#include "app/stop_signals.h"

namespace headwater::app {

int WaitCommand(const std::filesystem::path& config_file, const std::string& table,
                const std::string& until, const std::optional<std::string>& timeout) {
  const StopSignals signals;
  const Timestamp watermark = api::Wait(OpenConfig(config_file), table, until,
                                        timeout.transform(ParseDuration), signals.token());
  Print(std::format("{} is complete up to {}.\n", table, FormatTimestamp(watermark)));
  return kSuccess;
}

}  // namespace headwater::app
