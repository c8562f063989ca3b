#include "api/wait.h"

#include <algorithm>
#include <format>

#include "base/retry.h"
#include "pipeline/table_status.h"
#include "table/history.h"

namespace headwater::api {
namespace {

constexpr Duration kMinPoll = std::chrono::milliseconds(20);
constexpr Duration kMaxPoll = std::chrono::seconds(1);

}  // namespace

Timestamp Wait(const Config& config, const std::string& table, const std::string& until,
               std::optional<Duration> timeout, const std::stop_token& stop) {
  const TableConfig& wanted = config.FindTable(table);
  const std::string name = wanted.name.ToString();
  const Lineage lineage(config);
  if (!lineage.HasWatermark(wanted)) {
    throw Error(
        ErrorKind::kConfig, name + " has no watermark",
        "Name a table that follows a database or has an `event_time`, or one derived from such.");
  }
  const Timestamp began = Now();
  const std::optional<Timestamp> goal = until == "now" ? began : ParseTime(until);
  if (!goal)
    throw Error(ErrorKind::kConfig, std::format("\"{}\" is not a time", until),
                "Write 2026-01-31T08:00:00Z, or 10m for ten minutes ago, or now.");

  const Warehouse warehouse(config);
  for (Duration pause = kMinPoll; !stop.stop_requested();
       pause = std::min(pause * 5 / 4, kMaxPoll)) {
    const TableStatus status = StatusReader(config, warehouse, lineage).Of(wanted);
    if (status.watermark >= goal) return *status.watermark;
    if (status.state == "stopped")
      throw Error(ErrorKind::kInput, std::format("{} has stopped: {}", name, status.error),
                  status.remedy);
    if (timeout && Now() >= began + *timeout) {
      throw Error(
          ErrorKind::kInput,
          std::format("{}: the time is up, and {}", name,
                      status.watermark ? "its watermark is " + FormatTimestamp(*status.watermark)
                                       : "it has no watermark yet"),
          status.running ? "See `headwater status`."
                         : "Nothing is following it. Start: headwater run");
    }
    Pause(timeout ? std::min(pause, began + *timeout - Now()) : pause, stop);
  }
  throw Error(ErrorKind::kCancelled, "interrupted", "Run it again.");
}

}  // namespace headwater::api
