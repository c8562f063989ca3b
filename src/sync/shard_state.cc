#include "sync/shard_state.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using nlohmann::json;

// The summary's version, which the table writes, covers these.
constexpr const char* kStateKey = "headwater.state";
constexpr const char* kShardsKey = "headwater.shards";
constexpr const char* kOnlyShard = "default";

json ToJson(const ShardState& state) {
  json shard = {{"log", state.log_identity},
                {"position", ToString(state.position)},
                {"witness", ToString(state.witness.position)},
                {"watermark_us", ToMicros(state.watermark)}};
  if (state.witness.committed_at) shard["witness_us"] = ToMicros(*state.witness.committed_at);
  if (!state.nulled.empty()) shard["nulled"] = state.nulled;
  if (!state.copy.done()) {
    json& copy = shard["copy"] = {{"number", state.copy.number}, {"bytes", state.copy.total_bytes}};
    if (state.copy.remaining) {
      for (const CopyRange& range : *state.copy.remaining) {
        copy["remaining"].push_back({range.part, range.begin, range.end, range.bytes_per_unit});
      }
    }
  }
  return shard;
}

ShardState FromJson(const json& shard) {
  ShardState state{.log_identity = shard.at("log"),
                   .position = ParseLogPosition(shard.at("position").get<std::string>()),
                   .witness = {ParseLogPosition(shard.at("witness").get<std::string>())},
                   .watermark = FromMicros(shard.at("watermark_us")),
                   .nulled = shard.value("nulled", NulledCounts())};
  if (shard.contains("witness_us")) state.witness.committed_at = FromMicros(shard.at("witness_us"));
  if (!shard.contains("copy")) {
    state.copy.remaining.emplace();
    return state;
  }
  const json& copy = shard.at("copy");
  state.copy = {.number = copy.at("number"), .total_bytes = copy.at("bytes")};
  if (copy.contains("remaining")) {
    state.copy.remaining.emplace();
    for (const json& range : copy.at("remaining")) {
      state.copy.remaining->push_back({range.at(0), range.at(1), range.at(2), range.at(3)});
    }
  }
  return state;
}

}  // namespace

iceberg::Properties ToSummary(const ShardState& state, bool live) {
  return {{kStateKey, live ? "live" : "copying"},
          {kShardsKey, json{{kOnlyShard, ToJson(state)}}.dump()}};
}

std::optional<CommittedState> ReadCommittedState(const iceberg::Table& table) {
  const iceberg::Snapshot* snapshot = LatestOwnSnapshot(table);
  if (snapshot == nullptr) return std::nullopt;
  try {
    ShardState shard = FromJson(json::parse(snapshot->summary.at(kShardsKey)).at(kOnlyShard));
    return CommittedState{shard.position, std::move(shard),
                          snapshot->summary.at(kStateKey) == "live"};
  } catch (const std::exception&) {
    throw Error(ErrorKind::kInput, "the positions in its last snapshot are missing or damaged");
  }
}

}  // namespace headwater
