#include "sync/source_record.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>
#include <utility>

namespace headwater {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr int64_t kRecordsKept = 4;
constexpr size_t kDigits = 18;

json ToJson(const std::optional<Error>& error) {
  return error ? json{{"message", error->what()}, {"remedy", error->remedy()}} : json();
}

std::optional<Error> ErrorFromJson(const json& error) {
  if (error.is_null()) return std::nullopt;
  return Error(ErrorKind::kInput, error.at("message"), error.at("remedy"));
}

json ToJson(const TableRecord& table) {
  return {{"table_uuid", table.table_uuid},
          {"shape", table.shape},
          {"unchanged_since", ToString(table.unchanged_since)},
          {"position", ToString(table.position)},
          {"watermark_us", ToMicros(table.watermark)},
          {"reported_us", ToMicros(table.reported_at)},
          {"error", ToJson(table.error)},
          {"lost", table.lost}};
}

TableRecord TableFromJson(const json& stored) {
  return {.table_uuid = stored.at("table_uuid"),
          .shape = stored.at("shape"),
          .unchanged_since = ParseLogPosition(stored.at("unchanged_since").get<std::string>()),
          .position = ParseLogPosition(stored.at("position").get<std::string>()),
          .watermark = FromMicros(stored.at("watermark_us")),
          .reported_at = FromMicros(stored.at("reported_us")),
          .error = ErrorFromJson(stored.at("error")),
          .lost = stored.at("lost")};
}

SourceRecord Parse(const std::string& text, const std::string& location) {
  try {
    const json stored = json::parse(text);
    if (stored.at("version") != kVersion) {
      throw Error(ErrorKind::kInput, location + " was written by a later release",
                  "Upgrade Headwater.");
    }
    SourceRecord record{.process = stored.at("process"),
                        .error = ErrorFromJson(stored.at("error")),
                        .stopped = stored.at("stopped")};
    for (const auto& [name, table] : stored.at("tables").items()) {
      record.tables[name] = TableFromJson(table);
    }
    return record;
  } catch (const json::exception&) {
    throw Error(ErrorKind::kInput, location + " is damaged",
                "Remove that file, and the record before it will be used.");
  }
}

}  // namespace

const TableRecord* SourceRecord::Find(const std::string& name, const iceberg::Table& table) const {
  const auto found = tables.find(name);
  return found != tables.end() && found->second.table_uuid == table.uuid() ? &found->second
                                                                           : nullptr;
}

std::optional<CommittedState> SourceRecord::StateOf(const std::string& name,
                                                    const iceberg::Table& table) const {
  std::optional<CommittedState> state = ReadCommittedState(table);
  const TableRecord* entry = Find(name, table);
  if (state && entry != nullptr && state->stored_position >= entry->unchanged_since) {
    state->shard.position = std::max(state->shard.position, entry->position);
    state->shard.watermark = std::max(state->shard.watermark, entry->watermark);
  }
  return state;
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
                 {"error", ToJson(record.error)},
                 {"stopped", record.stopped},
                 {"tables", json::object()}};
  for (const auto& [name, table] : record.tables) stored["tables"][name] = ToJson(table);
  const std::string text = stored.dump(-1, ' ', false, json::error_handler_t::replace);
  if (!store_->CreateIfAbsent(Location(newest_ + 1), text)) {
    throw Error(ErrorKind::kConflict, "conflict: another process has written to " + folder_,
                "Run one process for each source.");
  }
  ++newest_;
  for (; oldest_ <= newest_ - kRecordsKept; ++oldest_) store_->Delete(Location(oldest_));
}

}  // namespace headwater
