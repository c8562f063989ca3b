#include "api/init.h"

#include <format>

#include "app/commands.h"
#include "app/console.h"
#include "app/text_table.h"

namespace headwater::app {

int InitCommand(const std::filesystem::path& config_file, const std::string& url) {
  const api::StarterConfig config = api::Init(url, config_file);
  std::string refused;
  int tables = 0;
  for (const auto& [name, refusal] : config.tables) {
    if (refusal) {
      refused += std::format("  {}\n", Printable(refusal->what()));
    } else {
      ++tables;
    }
  }
  std::string report = std::format("Wrote {} with {} table{}.\n", config_file.string(), tables,
                                   tables == 1 ? "" : "s");
  if (!refused.empty()) report += "These are commented out, each with its remedy:\n" + refused;
  if (!config.url) {
    report += std::format(
        "The URL holds a password, so the file reads it from the environment:\n"
        "  export {}='<the URL>'\n",
        api::StarterConfig::kUrlVariable);
  }
  const std::string option = config_file == "headwater.yaml" ? "" : " -c " + config_file.string();
  Print(report + std::format("Next: headwater doctor{0}, then headwater run{0}\n", option));
  return kSuccess;
}

}  // namespace headwater::app
