#include <format>

#include "api/derived.h"
#include "app/commands.h"
#include "app/console.h"
#include "app/json.h"
#include "app/text_table.h"

namespace headwater::app {

int ExplainCommand(const std::filesystem::path& config_file, const std::string& table, bool json) {
  const Explanation found = api::Explain(OpenConfig(config_file), table);
  Json indexes = Json::array();
  std::string text = std::format("{} reads {}.\nScope: {}.\n", table, Joined(found.inputs),
                                 Printable(found.summary));
  for (const auto& [input, values] : found.indexes) {
    indexes.push_back({{"table", input}, {"on", values}});
    text += std::format("Index: {} by {}\n", input, Printable(Joined(values)));
  }
  for (const std::string& advice : found.advice) text += std::format("\n{}\n", advice);
  Print(!json ? text
              : ToText({{"table", table},
                        {"inputs", found.inputs},
                        {"scope", found.scope},
                        {"summary", found.summary},
                        {"adds", found.adds},
                        {"read_whole", found.read_whole},
                        {"indexes", indexes},
                        {"advice", found.advice}}));
  return kSuccess;
}

}  // namespace headwater::app
