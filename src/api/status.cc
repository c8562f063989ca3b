#include "api/status.h"

#include <expected>
#include <future>
#include <map>
#include <ranges>

#include "base/thread_pool.h"
#include "pipeline/table_status.h"
#include "source/postgres/postgres.h"

namespace headwater::api {
namespace {

constexpr Duration kWaitForHosts = std::chrono::seconds(2);
constexpr unsigned kRequestsAtOnce = 16;

using Records = std::map<std::string, std::expected<SourceRecord, Error>>;

Records ReadRecords(const Config& config, const Warehouse& warehouse) {
  Records records;
  for (const SourceConfig& source : config.sources) {
    try {
      records[source.name] =
          SourceRecordFile(warehouse.store(), config.warehouse, source.name).Load();
    } catch (const Error& error) {
      records[source.name] = std::unexpected(error);
    }
  }
  return records;
}

std::optional<int64_t> AskHost(const postgres::SourceOptions& host, const std::stop_token& stop) {
  try {
    return postgres::RetainedLog(host, stop);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<TableReport> Status(const Config& config) {
  const Warehouse warehouse(config);
  const Lineage lineage(config);
  StatusReader reader(config, warehouse, lineage);
  std::vector<std::future<TableReport>> reading;
  reading.reserve(config.tables.size());
  ThreadPool pool(std::min<size_t>(config.tables.size(), kRequestsAtOnce));
  for (const TableConfig& table : config.tables) {
    reading.push_back(pool.Submit(
        [&] { return TableReport{table.name.ToString(), table.source, reader.Of(table)}; }));
  }
  std::vector<TableReport> reports;
  reports.reserve(reading.size());
  for (const auto& [table, pending] : std::views::zip(config.tables, reading)) {
    TableReport report = pending.get();
    if (!table.holds_rejects || report.status.state != "new") reports.push_back(std::move(report));
  }
  return reports;
}

std::vector<SlotReport> Slots(const Config& config) {
  const Records records = ReadRecords(config, Warehouse(config));
  std::vector<SlotReport> slots;
  std::map<size_t, std::future<std::optional<int64_t>>> asked;
  std::stop_source give_up;
  ThreadPool pool(kRequestsAtOnce);
  for (const SourceConfig& source : config.sources) {
    const auto& record = records.at(source.name);
    for (const HostConfig& host : source.hosts) {
      const auto* const options = std::get_if<postgres::SourceOptions>(&host.database);
      if (options == nullptr || !record || !record->hosts.contains(host.name)) continue;
      SlotReport& slot = slots.emplace_back(source.name, host.name, options->slot);
      if (const HostRecord& known = record->hosts.at(host.name);
          record->is_fresh() && !known.error) {
        slot.retained_bytes = known.retained_bytes;
      } else {
        asked[slots.size() - 1] =
            pool.Submit([&, options] { return AskHost(*options, give_up.get_token()); });
      }
    }
  }
  const auto deadline = std::chrono::steady_clock::now() + kWaitForHosts;
  for (auto& [at, answer] : asked) {
    if (answer.wait_until(deadline) != std::future_status::ready) give_up.request_stop();
    slots[at].retained_bytes = answer.get();
  }
  return slots;
}

}  // namespace headwater::api
