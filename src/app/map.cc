#include "api/map.h"

#include "app/commands.h"

namespace headwater::app {

int MapCommand(const std::filesystem::path& config_file, const std::string& table, Format input,
               Format output) {
  CheckPrintable(output);
  std::optional<MessageFormat> format;
  if (input != Format::kArrow)
    format = input == Format::kCsv         ? MessageFormat::kCsv
             : input == Format::kJsonLines ? MessageFormat::kJson
                                           : MessageFormat::kYson;
  const Config config = OpenConfig(config_file);
  if (const std::optional<QueryResult> result = api::Map(config, table, format))
    PrintRows({*result}, output);
  return kSuccess;
}

}  // namespace headwater::app
