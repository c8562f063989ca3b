#include "sync/status.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "iceberg/summary.h"
#include "table/own_state.h"

namespace headwater {
namespace {

constexpr const char* kLetGo =
    "it has let go of the log, as it does past max_retained_log, and will be copied again";

void SetError(const Error& error, bool is_its_own, TableStatus& status) {
  if (status.error_is_its_own || (!status.error.empty() && !is_its_own)) return;
  status.error = error.what();
  status.remedy = error.remedy();
  status.error_is_its_own = is_its_own;
}

void DescribeShards(TableState& state, const SourceRecord& record, const TableRecord& entry,
                    bool paused, TableStatus& status) {
  std::map<std::string, ShardStatus> shards;
  for (auto& [name, shard] : state.shards) {
    if (entry.shards.contains(name)) entry.shards.at(name).Advance(shard.state);
    shards[name] = {name, shard.state.copy.is_final() ? "live" : "copying", shard.state.position};
    for (const auto& [column, count] : shard.state.nulled) status.nulled[column] += count;
  }
  for (const auto& [name, shard] : entry.shards) {
    ShardStatus& shown = shards.try_emplace(name, name, "copying").first->second;
    const bool current =
        !state.shards.contains(name) || state.shards[name].state.epoch == shard.epoch;
    std::optional<Error> error;
    if (current && shard.halt && !paused) {
      shown.state = "stopped";
      error = shard.halt->error;
    }
    if (current && shard.let_go && (paused || error)) {
      error = error ? Error(error->kind(), std::format("{}; {}", error->what(), kLetGo),
                            error->remedy())
                    : Error(ErrorKind::kInput, kLetGo, "Let it go on with `headwater resume`.");
    }
    const auto host = record.hosts.find(shard.host);
    if (error) {
      shown.error = error->what();
      SetError(name == kDefaultName ? *error : error->About("shard " + name), !paused, status);
    } else if (host != record.hosts.end() && host->second.error) {
      shown.error = host->second.error->what();
    }
  }
  const auto is_stopped = [](const auto& shard) { return shard.second.state == "stopped"; };
  if (!shards.empty() && std::ranges::all_of(shards, is_stopped)) status.state = "stopped";
  if (shards.size() == 1 && shards.contains(kDefaultName)) {
    status.position = shards[kDefaultName].position;
  } else {
    status.shards = shards | std::views::values | std::ranges::to<std::vector>();
  }
}

void DescribeProgress(const TableState& state, Timestamp now, TableStatus& status) {
  double copied = 0;
  const Timestamp watermark = state.watermark();
  for (const Shard& shard : state.shards | std::views::values) {
    copied += shard.state.copy.fraction() / static_cast<double>(state.shards.size());
  }
  if (!state.live) {
    status.copied = copied;
  } else if (watermark != Timestamp()) {
    status.watermark = watermark;
    status.lag = std::max(now - watermark, Duration::zero());
  }
}

TableStatus Read(const SourceRecord* record, const std::string& table,
                 const std::shared_ptr<iceberg::Catalog>& catalog) {
  TableStatus status{.state = "new"};
  const auto stored = iceberg::Table::Load(catalog);
  const bool paused = stored && IsPaused(*stored);
  if (stored && stored->current() != nullptr) status.rows = iceberg::CountRows(*stored->current());
  if (record == nullptr) {
    if (stored) status.state = paused ? "paused" : "live";
    return status;
  }
  const TableRecord* const found = record->Find(table, stored ? stored->uuid() : "");
  const TableRecord& entry = found != nullptr ? *found : TableRecord();
  TableState state = stored ? ReadTableState(*stored) : TableState();
  status.has_commits = !state.shards.empty();
  status.running = entry.followed && record->is_fresh();
  if (status.running || status.has_commits) status.state = state.live ? "live" : "copying";
  if (entry.error) SetError(*entry.error, true, status);
  DescribeShards(state, *record, entry, paused, status);
  if (paused) status.state = "paused";
  if (entry.error || record->stopped) status.state = "stopped";
  status.running &= status.state != "stopped";
  // An idle table is reported on only every few seconds, and does not fall behind in between.
  if (status.has_commits)
    DescribeProgress(state, status.running ? record->reported_at : Now(), status);
  if (record->error) SetError(*record->error, false, status);
  for (const HostRecord& host : record->hosts | std::views::values) {
    if (host.error) SetError(*host.error, false, status);
  }
  return status;
}

}  // namespace

TableStatus ReadTableStatus(const SourceRecord* record, const std::string& table,
                            const std::shared_ptr<iceberg::Catalog>& catalog) {
  try {
    return Read(record, table, catalog);
  } catch (const Error& error) {
    return Unreadable(error);
  }
}

TableStatus Unreadable(const Error& error) {
  TableStatus status{.state = "stopped"};
  SetError(error, true, status);
  return status;
}

}  // namespace headwater
