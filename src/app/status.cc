#include <chrono>
#include <cmath>
#include <format>

#include "api/pipeline.h"
#include "app/commands.h"
#include "app/console.h"
#include "app/json.h"
#include "app/text_table.h"

namespace headwater::app {
namespace {

Json ToJson(const api::TableReport& report) {
  const TableStatus& status = report.status;
  return {{"table", report.table},
          {"state", status.state},
          {"running", status.running},
          {"rows", status.rows},
          {"copied", status.copied ? Json(*status.copied) : Json()},
          {"position", status.position ? Json(ToString(*status.position)) : Json()},
          {"watermark", status.watermark ? Json(FormatTimestamp(*status.watermark)) : Json()},
          {"lag_seconds",
           status.lag ? Json(std::chrono::duration<double>(*status.lag).count()) : Json()},
          {"nulled", status.nulled},
          {"error", NullIfEmpty(status.error)},
          {"remedy", NullIfEmpty(status.remedy)}};
}

std::vector<std::string> Cells(const api::TableReport& report) {
  const TableStatus& status = report.status;
  std::string state = status.state;
  if (state == "copying" && status.copied)
    state += std::format(" {}%", std::floor(*status.copied * 100));
  return {
      report.table,
      state,
      status.running ? "yes" : "no",
      FormatCount(status.rows),
      status.lag ? FormatDuration(*status.lag) : "-",
      status.watermark
          ? std::format("{:%FT%T}Z", std::chrono::floor<std::chrono::seconds>(*status.watermark))
          : "-",
      status.position ? ToString(*status.position) : "-"};
}

std::string Notes(const api::TableReport& report) {
  const TableStatus& status = report.status;
  std::string notes;
  for (const std::string& text : {status.error, status.remedy}) {
    if (!text.empty()) notes += std::format("  {}\n", Hang(text, 2));
  }
  for (const auto& [column, count] : status.nulled) {
    notes += std::format("  {}: {} {} stored as NULL, which the lake's type cannot hold\n",
                         Printable(column), FormatCount(count), count == 1 ? "value" : "values");
  }
  return notes.empty() ? "" : std::format("\n{}\n{}", Printable(report.table), notes);
}

}  // namespace

int StatusCommand(const std::filesystem::path& config_file, bool json) {
  const std::vector<api::TableReport> reports = api::Status(LoadConfig(config_file));
  if (json) {
    Json list = Json::array();
    for (const api::TableReport& report : reports) list.push_back(ToJson(report));
    Print(ToText(list));
    return kSuccess;
  }
  TextTable table({{"table"},
                   {"state"},
                   {"running"},
                   {"rows", true},
                   {"lag", true},
                   {"watermark"},
                   {"position"}});
  std::string notes;
  for (const api::TableReport& report : reports) {
    table.AddRow(Cells(report));
    notes += Notes(report);
  }
  Print(table.Flush() + notes);
  return kSuccess;
}

}  // namespace headwater::app
