#include <format>

#include "api/upkeep.h"
#include "app/commands.h"
#include "app/console.h"
#include "base/error.h"

namespace headwater::app {

namespace {

// Returns why some of it remains.
std::optional<Error> Report(const std::string& table, const Erasure& erasure, bool had_where) {
  Print(std::format(
      "{}: {}files deleted: {}.\n", table,
      had_where ? std::format("rows deleted: {}; ", FormatCount(erasure.deleted_rows)) : "",
      erasure.deleted_files));
  if (!erasure.spared.empty()) {
    return Error(
        ErrorKind::kInput,
        std::format("{}: another engine may be about to commit files, so they stay: {} ({} in all)",
                    table, erasure.spared.front(), erasure.spared.size()),
        "Erase again after `grace`, or with `grace: 0s` if no other engine is writing.");
  }
  if (erasure.holds.empty()) return std::nullopt;
  std::string names;
  for (const Hold& hold : erasure.holds) {
    const std::string name =
        std::format(" {} {},", hold.is_consumer ? "consumer" : "pin", hold.name);
    if (!names.contains(name)) names += name;
  }
  names.pop_back();
  return Error(
      ErrorKind::kInput, std::format("{}: deleted values are still held by{}", table, names),
      std::format("Let each consumer catch up, with the table paused if it is busy, or run "
                  "`headwater unpin {} NAME`. Then erase again.",
                  table));
}

// Likewise, with the tables that are derived from it.
std::optional<Error> EraseTable(const Config& config, const std::string& table,
                                const std::optional<std::string>& where) {
  std::optional<Error> remains;
  for (const auto& [name, erasure] : api::Erase(config, table, where)) {
    const std::optional<Error> own = Report(name, erasure, where && name == table);
    if (!remains) remains = own;
  }
  return remains;
}

}  // namespace

int EraseCommand(const std::filesystem::path& config_file, const std::string& table,
                 const std::optional<std::string>& where, bool keeps_rejects) {
  const Config config = OpenConfig(config_file);
  const std::optional<std::string> rejects = keeps_rejects || !config.FindTable(table).messages
                                                 ? std::nullopt
                                                 : api::RejectsOf(config, table);
  std::optional<Error> remains;
  if (!rejects || api::Exists(config, table)) remains = EraseTable(config, table, where);
  // Nobody can tell whose values a record has that could not be read.
  const std::optional<Error> rejects_remain =
      rejects ? EraseTable(config, *rejects, "true") : std::nullopt;
  if (remains || rejects_remain) throw Error(remains ? *remains : *rejects_remain);
  return kSuccess;
}

}  // namespace headwater::app
