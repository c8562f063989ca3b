#include "api/pipeline.h"
#include "app/commands.h"
#include "app/progress_display.h"
#include "app/stop_signals.h"

namespace headwater::app {

int RunCommand(const std::filesystem::path& config_file, bool once,
               const std::vector<std::string>& select) {
  const StopSignals signals;
  ProgressDisplay display;
  const RunOptions options{
      .once = once, .select = select, .on_progress = [&](const CopyProgress& progress) {
        display.Update(progress);
      }};
  return api::Run(LoadConfig(config_file), options, signals.token()).empty() ? kSuccess : kFailure;
}

}  // namespace headwater::app
