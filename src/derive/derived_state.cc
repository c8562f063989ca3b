#include "derive/derived_state.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/error.h"
#include "sync/shard_state.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

json ToJson(std::optional<Timestamp> time) { return time ? json(ToMicros(*time)) : json(); }

std::optional<Timestamp> TimeFrom(const json& time) {
  return time.is_null() ? std::nullopt : std::optional(FromMicros(time));
}

auto Parse(const std::string& text, const auto& read) {
  try {
    const json stored = json::parse(text);
    if (stored.at("version") != kVersion)
      throw Error(ErrorKind::kInput, "a later release has computed it", "Upgrade Headwater.");
    return read(stored);
  } catch (const json::exception&) {
    throw Error(ErrorKind::kInput, "what it was computed from is damaged",
                "Go back to an earlier snapshot with `headwater rollback`.");
  }
}

}  // namespace

std::optional<DerivedState> DerivedState::Read(const iceberg::Table& table,
                                               const iceberg::Snapshot* snapshot) {
  if (snapshot == nullptr || !table.properties().contains(kDerivedProperty)) return std::nullopt;
  if (OwnState(snapshot).empty()) snapshot = LatestOwnSnapshot(table);
  if (snapshot == nullptr) return std::nullopt;
  return Parse(ReadState(table, *snapshot, kKey), [](const json& stored) {
    DerivedState state{.fingerprint = {stored.at("text"), stored.at("plan"), stored.at("columns")},
                       .computed_at = FromMicros(stored.at("computed_us")),
                       .backfill = stored.at("backfill")};
    if (stored.contains("backfill_rest"))
      state.backfill_rest = stored.at("backfill_rest").get<int64_t>();
    for (const auto& [name, origin] : stored.at("origins").items())
      state.origins[name] = {iceberg::SnapshotId{origin.at("snapshot").get<int64_t>()},
                             TimeFrom(origin.at("watermark_us"))};
    return state;
  });
}

std::string DerivedState::Serialize() const {
  json stored = {{"version", kVersion},
                 {"text", fingerprint.text},
                 {"plan", fingerprint.plan},
                 {"columns", fingerprint.columns},
                 {"computed_us", ToMicros(computed_at)},
                 {"backfill", backfill},
                 {"origins", json::object()}};
  if (backfill_rest) stored["backfill_rest"] = *backfill_rest;
  for (const auto& [name, origin] : origins)
    stored["origins"][name] = {{"snapshot", std::to_underlying(origin.snapshot)},
                               {"watermark_us", ToJson(origin.watermark)}};
  return stored.dump();
}

std::optional<BackfillRequest> BackfillRequest::Read(const iceberg::Table& table) {
  if (!table.properties().contains(kProperty)) return std::nullopt;
  return Parse(table.properties().at(kProperty), [](const json& stored) {
    return BackfillRequest{stored.at("id"), TimeFrom(stored.at("from_us")),
                           TimeFrom(stored.at("to_us"))};
  });
}

std::string BackfillRequest::Serialize() const {
  return json{{"version", kVersion}, {"id", id}, {"from_us", ToJson(from)}, {"to_us", ToJson(to)}}
      .dump();
}

}  // namespace headwater
