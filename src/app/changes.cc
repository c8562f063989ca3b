#include "api/changes.h"
#include "app/commands.h"
#include "base/error.h"

namespace headwater::app {

int ChangesCommand(const std::filesystem::path& config_file, const std::string& table,
                   const ChangesRequest& request, Format format) {
  if (request.since.has_value() == request.consumer.has_value() ||
      (request.until && !request.since)) {
    throw Error(ErrorKind::kConfig,
                "changes takes either --since, with or without --until, or --consumer",
                "See: headwater changes --help");
  }
  CheckPrintable(format);
  const Config config = OpenConfig(config_file);
  const auto print = [format](const api::Rows& rows) { PrintRows(rows, format); };
  if (request.consumer) {
    api::Consume(config, table, *request.consumer, print);
  } else {
    print(api::Changes(config, table, *request.since, request.until));
  }
  return kSuccess;
}

}  // namespace headwater::app
