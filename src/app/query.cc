#include "api/read.h"
#include "app/commands.h"

namespace headwater::app {

int QueryCommand(const std::filesystem::path& config_file, const std::string& sql,
                 const std::optional<std::string>& as_of, Format format) {
  CheckPrintable(format);
  PrintRows(api::Query(OpenConfig(config_file), sql, as_of), format);
  return kSuccess;
}

}  // namespace headwater::app
