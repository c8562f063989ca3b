#include "app/commands.h"

#include "pipeline/specs.h"

namespace headwater::app {

Config OpenConfig(const std::filesystem::path& config_file) {
  return WithFamilyTables(LoadConfig(config_file));
}

}  // namespace headwater::app
