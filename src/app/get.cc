#include <format>

#include "api/read.h"
#include "app/commands.h"
#include "base/error.h"

namespace headwater::app {

int GetCommand(const std::filesystem::path& config_file, const std::string& table,
               const std::vector<std::string>& keys, Format format) {
  CheckPrintable(format);
  const api::Lookup lookup = api::Get(OpenConfig(config_file), table, keys);
  PrintRows(lookup.rows, format);
  if (lookup.missing == 0) return kSuccess;
  throw Error(ErrorKind::kInput, lookup.keys == 1
                                     ? std::format("{} has no row with that key", table)
                                     : std::format("{} has no row for {} of the {} keys", table,
                                                   lookup.missing, lookup.keys));
}

}  // namespace headwater::app
