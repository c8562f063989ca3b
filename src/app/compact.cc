#include <format>

#include "api/upkeep.h"
#include "app/commands.h"
#include "app/console.h"

namespace headwater::app {

int CompactCommand(const std::filesystem::path& config_file, const std::string& table) {
  const api::Compacted report = api::Compact(OpenConfig(config_file), table);
  Print(std::format("{}: files in use: {}, from {}. Unused files deleted: {}.\n", table,
                    report.files_after, report.files_before, report.deleted_files));
  return kSuccess;
}

}  // namespace headwater::app
