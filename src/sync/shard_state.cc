#include "sync/shard_state.h"

#include <arrow/util/base64.h>
#include <nlohmann/json.hpp>

#include "base/arrow_status.h"
#include "base/error.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using nlohmann::json;

json ToJson(const CopyRange& range) {
  json stored = {range.part, range.begin, range.end, range.bytes_per_unit};
  if (range.is_keyed()) stored.push_back(arrow::util::base64_encode(range.keys));
  return stored;
}

CopyRange RangeFromJson(const json& stored) {
  CopyRange range{stored.at(0), stored.at(1), stored.at(2), stored.at(3)};
  if (stored.size() > 4)
    range.keys = Ok(arrow::util::base64_decode(stored.at(4).get<std::string>()));
  return range;
}

json ToJson(const ShardState& state) {
  json shard = {{"epoch", state.epoch},
                {"position", Serialize(state.position)},
                {"witness", Serialize(LogPosition(state.witness.position.offset()))},
                {"watermark_us", ToMicros(state.watermark)}};
  if (state.witness.committed_at) shard["witness_us"] = ToMicros(*state.witness.committed_at);
  if (state.in_doubt) shard["in_doubt"] = true;
  if (state.copy.outdated) shard["outdated"] = true;
  if (!state.nulled.empty()) shard["nulled"] = state.nulled;
  if (!state.copy.done()) {
    json& copy = shard["copy"] = {{"number", state.copy.number},
                                  {"refreshes", state.copy.refreshes},
                                  {"bytes", state.copy.total_bytes}};
    if (state.copy.remaining) {
      for (const CopyRange& range : *state.copy.remaining)
        copy["remaining"].push_back(ToJson(range));
    }
  }
  return shard;
}

ShardState StateFromJson(const json& shard) {
  ShardState state{.epoch = shard.at("epoch"),
                   .position = ParseLogPosition(shard.at("position").get<std::string>()),
                   .witness = {ParseLogPosition(shard.at("witness").get<std::string>())},
                   .watermark = FromMicros(shard.at("watermark_us")),
                   .nulled = shard.value("nulled", NulledCounts()),
                   .in_doubt = shard.value("in_doubt", false)};
  if (shard.contains("witness_us")) state.witness.committed_at = FromMicros(shard.at("witness_us"));
  state.copy.outdated = shard.value("outdated", false);
  if (!shard.contains("copy")) {
    state.copy.remaining.emplace();
    return state;
  }
  const json& copy = shard.at("copy");
  state.copy = {.number = copy.at("number"),
                .refreshes = copy.at("refreshes"),
                .outdated = state.copy.outdated,
                .total_bytes = copy.at("bytes")};
  if (copy.contains("remaining")) {
    state.copy.remaining.emplace();
    for (const json& range : copy.at("remaining"))
      state.copy.remaining->push_back(RangeFromJson(range));
  }
  return state;
}

json ToJson(const ShardDefinition& shard) {
  json columns = json::array();
  for (const MappedColumn& column : shard.columns.columns) {
    columns.push_back(
        {column.id, column.name, column.type.ToString(), column.lake_name, column.dropped});
  }
  return {{"host", shard.host},
          {"schema", shard.table.schema},
          {"table", shard.table.name},
          {"log", shard.log_identity},
          {"shape", shard.shape},
          {"selection", shard.selection},
          {"columns", std::move(columns)},
          {"key", shard.columns.key},
          {"request", shard.request}};
}

std::shared_ptr<const ShardDefinition> DefinitionFromJson(const json& stored) {
  ShardDefinition shard{.host = stored.at("host"),
                        .table = {stored.at("schema"), stored.at("table")},
                        .log_identity = stored.at("log"),
                        .shape = stored.at("shape"),
                        .selection = stored.at("selection"),
                        .columns = {.key = stored.at("key")},
                        .request = stored.at("request")};
  for (const json& column : stored.at("columns")) {
    shard.columns.columns.push_back({column.at(0), column.at(1),
                                     Type::Parse(column.at(2).get<std::string>()), column.at(3),
                                     column.at(4)});
  }
  return std::make_shared<const ShardDefinition>(std::move(shard));
}

}  // namespace

// The summary's version, which the table writes, covers both.
Timestamp TableState::watermark() const {
  Timestamp lowest = shards.empty() ? Timestamp() : Timestamp::max();
  for (const auto& [name, shard] : shards) lowest = std::min(lowest, shard.state.watermark);
  return lowest;
}

std::string SerializeStates(const TableState& state) {
  json all = json::object();
  for (const auto& [name, shard] : state.shards) all[name] = ToJson(shard.state);
  return all.dump();
}

std::string SerializeDefinitions(const TableState& state) {
  json all = json::object();
  for (const auto& [name, shard] : state.shards) all[name] = ToJson(*shard.definition);
  return all.dump();
}

TableState ReadTableState(const iceberg::Table& table) {
  const iceberg::Snapshot* snapshot = LatestOwnSnapshot(table);
  if (snapshot == nullptr || !snapshot->summary.contains(kStateKey)) return {};
  const std::string states_text = ReadState(table, *snapshot, kShardsKey);
  const std::string definitions_text = ReadState(table, *snapshot, kDefinitionsKey);
  try {
    const json states = json::parse(states_text);
    const json definitions = json::parse(definitions_text);
    TableState state{.live = snapshot->summary.at(kStateKey) == "live"};
    for (const auto& [name, shard] : states.items())
      state.shards[name] = {StateFromJson(shard), DefinitionFromJson(definitions.at(name))};
    return state;
  } catch (const std::exception&) {
    throw Error(ErrorKind::kInput, "the positions in its last snapshot are missing or damaged");
  }
}

}  // namespace headwater
