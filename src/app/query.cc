#include "api/read.h"
#include "app/commands.h"

namespace headwater::app {

int QueryCommand(const std::filesystem::path& config_file, const std::string& sql, Format format) {
  CheckPrintable(format);
  PrintRows(api::Query(LoadConfig(config_file), sql), format);
  return kSuccess;
}

}  // namespace headwater::app
