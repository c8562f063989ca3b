#include "ingest/ingest_state.h"

#include <nlohmann/json.hpp>

#include "table/own_state.h"

namespace headwater {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

IngestState Parse(const std::string& text) {
  try {
    // A file's name need not be UTF-8, so names are stored as if they were Latin-1.
    const auto name = [](const std::string& wide) {
      std::string bytes;
      for (size_t at = 0; at < wide.size(); ++at) {
        const char c = wide[at];
        bytes += (c & 0x80) == 0 ? c : static_cast<char>(c << 6 | (wide.at(++at) & 0x3F));
      }
      return bytes;
    };
    const json stored = json::parse(text);
    if (stored.at("version") != kVersion)
      throw Error(ErrorKind::kInput, "a later release wrote its offsets", "Upgrade Headwater.");
    IngestState state{.commit = stored.at("commit"),
                      .has_begun = stored.at("has_begun"),
                      .awaits_export = stored.at("awaits_export"),
                      .watermark = FromMicros(stored.at("watermark_us")),
                      .caught_up_at = FromMicros(stored.at("caught_up_us")),
                      .awaiting_tombstones = stored.at("awaiting_tombstones"),
                      .truncated_at = stored.at("truncated_at"),
                      .counts = stored.at("counts")};
    for (const auto& [key, cursor] : stored.at("cursors").items())
      state.cursors[name(key)] = {cursor.at(0), cursor.at(1)};
    for (const json& lane : stored.at("clocks"))
      state.clocks[{lane.at(0), lane.at(1)}] = {FromMicros(lane.at(2)), FromMicros(lane.at(3))};
    for (const json& lane : stored.at("logs"))
      state.logs[{lane.at(0), lane.at(1)}] = {lane.at(2), lane.at(3), lane.at(4), lane.at(5)};
    return state;
  } catch (const json::exception&) {
    throw Error(ErrorKind::kInput, "its stored offsets are damaged",
                "Go back to an earlier snapshot with `headwater rollback`.");
  }
}

std::string AsIfLatin1(std::string_view bytes) {
  std::string wide;
  for (const unsigned char c : bytes) {
    if (c >= 0x80) wide += static_cast<char>(0xC0 | c >> 6);
    wide += static_cast<char>(c < 0x80 ? c : c & 0xBF);
  }
  return wide;
}

}  // namespace

IngestState IngestState::Read(const iceberg::Table* table, const TableRecord* record) {
  IngestState state;
  const iceberg::Snapshot* const own = table != nullptr ? LatestOwnSnapshot(*table) : nullptr;
  if (own != nullptr &&
      (own->summary.contains(kKey) || own->summary.contains(kKey + std::string(kInFileEnding))))
    state = Parse(ReadState(*table, *own, kKey));
  if (record == nullptr || record->progress.empty()) return state;
  IngestState later = Parse(record->progress);
  // A table that was made and never committed to has the record of one that does not exist.
  const bool is_of_table =
      record->table_uuid.empty() || (table != nullptr && table->uuid() == record->table_uuid);
  return is_of_table && later.commit == state.commit ? later : state;
}

std::string IngestState::Serialize() const {
  json stored = {{"version", kVersion},
                 {"commit", commit},
                 {"has_begun", has_begun},
                 {"awaits_export", awaits_export},
                 {"cursors", json::object()},
                 {"clocks", json::array()},
                 {"watermark_us", ToMicros(watermark)},
                 {"caught_up_us", ToMicros(caught_up_at)},
                 {"logs", json::array()},
                 {"awaiting_tombstones", awaiting_tombstones},
                 {"truncated_at", truncated_at},
                 {"counts", counts}};
  for (const auto& [name, cursor] : cursors)
    stored["cursors"][AsIfLatin1(name)] = json::array({cursor.next, cursor.identity});
  for (const auto& [lane, clock] : clocks)
    stored["clocks"].push_back(json::array(
        {lane.partition, lane.server, ToMicros(clock.newest), ToMicros(clock.heard_at)}));
  for (const auto& [lane, log] : logs)
    stored["logs"].push_back(json::array(
        {lane.partition, lane.server, log.snapshot, log.highest, log.server_id, log.shift}));
  return stored.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace headwater
