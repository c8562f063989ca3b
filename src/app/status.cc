#include <algorithm>
#include <chrono>
#include <cmath>
#include <format>

#include "api/status.h"
#include "app/commands.h"
#include "app/console.h"
#include "app/json.h"
#include "app/text_table.h"

namespace headwater::app {
namespace {

Json PositionJson(const std::optional<LogPosition>& position) {
  return position ? Json(ToString(*position)) : Json();
}

Json ToJson(const api::TableReport& report, std::span<const api::SlotReport> all_slots) {
  const TableStatus& status = report.status;
  Json shards = Json::array();
  for (const ShardStatus& shard : status.shards) {
    shards.push_back({{"shard", shard.name},
                      {"state", shard.state},
                      {"position", PositionJson(shard.position)},
                      {"error", NullIfEmpty(shard.error)}});
  }
  Json slots = Json::array();
  for (const api::SlotReport& slot : all_slots) {
    if (slot.source != report.source) continue;
    slots.push_back(
        {{"shard", slot.shard},
         {"slot", slot.slot},
         {"retained_bytes", slot.retained_bytes ? Json(*slot.retained_bytes) : Json()}});
  }
  return {{"table", report.table},
          {"state", status.state},
          {"running", status.running},
          {"rows", status.rows},
          {"copied", status.copied ? Json(*status.copied) : Json()},
          {"position", PositionJson(status.position)},
          {"watermark", status.watermark ? Json(FormatTimestamp(*status.watermark)) : Json()},
          {"lag_seconds",
           status.lag ? Json(std::chrono::duration<double>(*status.lag).count()) : Json()},
          {"nulled", status.nulled},
          {"records", status.counts},
          {"offsets", status.offsets},
          {"error", NullIfEmpty(status.error)},
          {"remedy", NullIfEmpty(status.remedy)},
          {"shards", std::move(shards)},
          {"slots", std::move(slots)}};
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
      status.position         ? ToString(*status.position)
      : status.shards.empty() ? "-"
                              : std::format("{} shards", status.shards.size())};
}

std::string Notes(const api::TableReport& report) {
  const TableStatus& status = report.status;
  std::string notes;
  for (const std::string& text : {status.error, status.remedy}) {
    if (!text.empty()) notes += std::format("  {}\n", Hang(text, 2));
  }
  if (const auto held =
          std::ranges::count_if(status.shards, [](auto& shard) { return !shard.error.empty(); });
      held > 0) {
    notes += std::format("  {} of {} shards are held back; --json names them\n", held,
                         status.shards.size());
  }
  for (const auto& [column, count] : status.nulled) {
    notes += std::format("  {}: {} {} stored as NULL, which the lake's type cannot hold\n",
                         Printable(column), FormatCount(count), count == 1 ? "value" : "values");
  }
  for (const auto& [fate, count] : status.counts) {
    if (count > 0) notes += std::format("  {} records: {}\n", fate, FormatCount(count));
  }
  return notes.empty() ? "" : std::format("\n{}\n{}", Printable(report.table), notes);
}

std::string SlotTable(std::span<const api::SlotReport> slots) {
  if (slots.empty()) return "";
  TextTable table({{"slot"}, {"retained log", true}});
  for (const api::SlotReport& slot : slots)
    table.AddRow({slot.slot, slot.retained_bytes ? FormatBytes(*slot.retained_bytes) : "-"});
  return "\n" + table.Flush();
}

}  // namespace

int StatusCommand(const std::filesystem::path& config_file, bool json) {
  const Config config = OpenConfig(config_file);
  const std::vector<api::TableReport> reports = api::Status(config);
  const std::vector<api::SlotReport> slots = api::Slots(config);
  if (json) {
    Json list = Json::array();
    for (const api::TableReport& report : reports) list.push_back(ToJson(report, slots));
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
  Print(table.Flush() + SlotTable(slots) + notes);
  return kSuccess;
}

}  // namespace headwater::app
