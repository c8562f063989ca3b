#include "api/history.h"
#include "app/commands.h"
#include "app/console.h"
#include "app/json.h"
#include "app/text_table.h"

namespace headwater::app {

int HistoryCommand(const std::filesystem::path& config_file, const std::string& table, bool json) {
  Json list = Json::array();
  TextTable text(
      {{"time"}, {"snapshot", true}, {"operation"}, {"state"}, {"rows", true}, {"kept by"}});
  for (const api::SnapshotReport& snapshot : api::History(OpenConfig(config_file), table)) {
    // An id is text, since many readers of JSON would round a number that large.
    list.push_back({{"snapshot", std::to_string(snapshot.id)},
                    {"time", FormatTimestamp(snapshot.time)},
                    {"operation", snapshot.operation},
                    {"state", NullIfEmpty(snapshot.state)},
                    {"rows", snapshot.rows},
                    {"pins", snapshot.pins},
                    {"consumers", snapshot.consumers}});
    std::string holds;
    for (const std::string& pin : snapshot.pins) holds += ", pin " + pin;
    for (const std::string& consumer : snapshot.consumers) holds += ", consumer " + consumer;
    text.AddRow({FormatTimestamp(snapshot.time), std::to_string(snapshot.id), snapshot.operation,
                 snapshot.state, FormatCount(snapshot.rows), holds.empty() ? "" : holds.substr(2)});
  }
  Print(json ? ToText(list) : text.Flush());
  return kSuccess;
}

}  // namespace headwater::app
