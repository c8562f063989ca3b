#include "sync/source_record.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <format>
#include <ranges>
#include <utility>

namespace headwater {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr size_t kDigits = 18;

// In the order of Halt::Kind.
constexpr std::array kHaltNames = {"failed", "refused", "disagrees", "unapproved", "lost"};

json ToJson(const std::optional<Error>& error) {
  return error ? json{{"message", error->what()}, {"remedy", error->remedy()}} : json();
}

std::optional<Error> ErrorFromJson(const json& error) {
  if (error.is_null()) return std::nullopt;
  return Error(ErrorKind::kInput, error.at("message"), error.at("remedy"));
}

json ToJson(const ShardRecord& shard) {
  json stored = {{"host", shard.host},
                 {"schema", shard.table.schema},
                 {"table", shard.table.name},
                 {"epoch", shard.epoch},
                 {"unchanged_since", Serialize(shard.unchanged_since)},
                 {"position", Serialize(shard.position)},
                 {"watermark_us", ToMicros(shard.watermark)}};
  if (shard.let_go) stored["let_go"] = true;
  if (shard.halt) {
    stored["halt"] = kHaltNames.at(std::to_underlying(shard.halt->kind));
    stored["error"] = ToJson(shard.halt->error);
  }
  return stored;
}

ShardRecord ShardFromJson(const json& stored) {
  ShardRecord shard{
      .host = stored.at("host"),
      .table = {stored.at("schema"), stored.at("table")},
      .epoch = stored.at("epoch"),
      .unchanged_since = ParseLogPosition(stored.at("unchanged_since").get<std::string>()),
      .position = ParseLogPosition(stored.at("position").get<std::string>()),
      .watermark = FromMicros(stored.at("watermark_us")),
      .let_go = stored.value("let_go", false)};
  for (const auto& [kind, name] : std::views::enumerate(kHaltNames)) {
    if (stored.value("halt", "") == name)
      shard.halt = {static_cast<Halt::Kind>(kind), ErrorFromJson(stored.at("error")).value()};
  }
  return shard;
}

json ToJson(const TableRecord& table) {
  json shards = json::object();
  for (const auto& [name, shard] : table.shards) shards[name] = ToJson(shard);
  return {{"table_uuid", table.table_uuid}, {"removed", table.removed},
          {"followed", table.followed},     {"error", ToJson(table.error)},
          {"shards", std::move(shards)},    {"progress", table.progress}};
}

TableRecord TableFromJson(const json& stored) {
  TableRecord table{.table_uuid = stored.at("table_uuid"),
                    .removed = stored.at("removed"),
                    .followed = stored.at("followed"),
                    .error = ErrorFromJson(stored.at("error")),
                    .progress = stored.value("progress", "")};
  for (const auto& [name, shard] : stored.at("shards").items())
    table.shards[name] = ShardFromJson(shard);
  return table;
}

SourceRecord Parse(const std::string& text, const std::string& location) {
  try {
    const json stored = json::parse(text);
    if (stored.at("version") != kVersion) {
      throw Error(ErrorKind::kInput, location + " was written by a later release",
                  "Upgrade Headwater.");
    }
    SourceRecord record{.process = stored.at("process"),
                        .reported_at = FromMicros(stored.at("reported_us")),
                        .error = ErrorFromJson(stored.at("error")),
                        .stopped = stored.at("stopped")};
    for (const auto& [name, table] : stored.at("tables").items()) {
      record.tables[name] = TableFromJson(table);
    }
    for (const auto& [name, host] : stored.at("hosts").items()) {
      record.hosts[name].error = ErrorFromJson(host.at("error"));
      if (host.contains("retained_bytes"))
        record.hosts[name].retained_bytes = host.at("retained_bytes");
    }
    return record;
  } catch (const json::exception&) {
    throw Error(ErrorKind::kInput, location + " is damaged",
                "Remove that file, and the record before it will be used.");
  }
}

}  // namespace

void ShardRecord::Advance(ShardState& state) const {
  if (epoch != state.epoch || state.position < unchanged_since) return;
  state.position = std::max(state.position, position);
  state.watermark = std::max(state.watermark, watermark);
}

const TableRecord* SourceRecord::Find(const std::string& name, const std::string& uuid) const {
  const auto found = tables.find(name);
  return found != tables.end() && found->second.table_uuid == uuid ? &found->second : nullptr;
}

SourceRecordFile::SourceRecordFile(std::shared_ptr<ObjectStore> store, const std::string& warehouse,
                                   const std::string& source)
    : store_(std::move(store)), folder_(warehouse + "/_headwater/sources/" + PathSegment(source)) {}

std::string SourceRecordFile::Location(int64_t number) const {
  return std::format("{}/{:0{}}.json", folder_, number, kDigits);
}

SourceRecord SourceRecordFile::Load() {
  while (true) {
    std::vector<std::string> names = store_->List(folder_);
    std::erase_if(names, [](const std::string& name) {
      return name.find_first_not_of("0123456789") != kDigits || name.substr(kDigits) != ".json";
    });
    if (names.empty()) return {};
    newest_ = std::stoll(names.back());
    oldest_ = std::max<int64_t>(std::stoll(names.front()), newest_ - 2 * kRecordsKept);
    // If it is gone, a running process has saved several since the listing.
    if (const auto text = store_->Get(Location(newest_))) return Parse(*text, Location(newest_));
  }
}

void SourceRecordFile::Save(const SourceRecord& record) {
  json stored = {{"version", kVersion},
                 {"process", record.process},
                 {"reported_us", ToMicros(record.reported_at)},
                 {"hosts", json::object()},
                 {"error", ToJson(record.error)},
                 {"stopped", record.stopped},
                 {"tables", json::object()}};
  for (const auto& [name, table] : record.tables) stored["tables"][name] = ToJson(table);
  for (const auto& [name, host] : record.hosts) {
    stored["hosts"][name]["error"] = ToJson(host.error);
    if (host.retained_bytes) stored["hosts"][name]["retained_bytes"] = *host.retained_bytes;
  }
  const std::string text = stored.dump(-1, ' ', false, json::error_handler_t::replace);
  if (!store_->CreateIfAbsent(Location(newest_ + 1), text)) {
    throw Error(ErrorKind::kConflict, "conflict: another process has written to " + folder_,
                "Run one process for each source.");
  }
  ++newest_;
  for (; oldest_ <= newest_ - kRecordsKept; ++oldest_) store_->Delete(Location(oldest_));
}

}  // namespace headwater
