#include <format>

#include "api/history.h"
#include "app/commands.h"
#include "app/console.h"

namespace headwater::app {

int PinCommand(const std::filesystem::path& config_file, const std::string& table,
               const std::string& name, const std::optional<std::string>& when) {
  const api::SnapshotReport pinned = api::Pin(OpenConfig(config_file), table, name, when);
  Print(std::format("Pinned {} as {}.\n", pinned.ToString(), name));
  return kSuccess;
}

int UnpinCommand(const std::filesystem::path& config_file, const std::string& table,
                 const std::string& name) {
  api::Unpin(OpenConfig(config_file), table, name);
  Print(std::format("Released {}.\n", name));
  return kSuccess;
}

}  // namespace headwater::app
