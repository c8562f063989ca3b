#include "sync/table_layout.h"

#include <algorithm>
#include <format>
#include <utility>

#include "base/error.h"
#include "iceberg/catalog.h"
#include "sync/change_log.h"

namespace headwater {
namespace {

constexpr const char* kSourceTableProperty = "headwater.source-table";
constexpr const char* kUniqueProperty = "headwater.unique-across-shards";

// Below those of a change log's columns, which count down from -1.
constexpr int64_t kShardColumnId = -100;

}  // namespace

ColumnMap ColumnsFor(const TableSpec& spec, const TableDescription& source, const Shaper& shaper) {
  Schema schema = spec.keeps_changes ? ChangeLog::SchemaFor(shaper.schema()) : shaper.schema();
  ColumnMap map;
  int64_t own_id = 0;
  for (const Field& field : schema.fields) {
    const bool is_own = map.columns.size() >= shaper.schema().fields.size();
    map.columns.push_back(
        {is_own ? --own_id : source.column_ids.at(field.name), field.name, field.type});
  }
  if (spec.sharded) {
    if (schema.Find(kShardColumn)) {
      throw Error(ErrorKind::kConfig,
                  "the source's column \"_shard\" has the name of one that Headwater adds",
                  "Leave it out with `exclude: [_shard]`.");
    }
    if (!schema.key.empty()) schema.key.push_back(static_cast<int>(schema.fields.size()));
    schema.fields.push_back({kShardColumn, {TypeKind::kString}});
    map.columns.push_back({kShardColumnId, kShardColumn, {TypeKind::kString}});
  }
  for (const int column : schema.key) map.key.push_back(schema.fields[column].name);
  if (spec.keeps_changes || spec.sharded) CheckNames(schema);
  LayOut(spec, std::move(schema));
  return map;
}

iceberg::Definition LayOut(const TableSpec& spec, Schema columns) {
  iceberg::Definition layout = Define(std::move(columns), spec.rules, spec.partition_by);
  for (const auto& [name, value] : SettingsOf(spec, {}).properties)
    layout.properties[name] = *value;
  layout.format_version = spec.writer.format_version;
  SortColumns(layout.schema, spec.writer.files.sort_by);
  return layout;
}

void CheckRules(const iceberg::Table& table, const TableSpec& spec) {
  if (!FollowsASource(table) && spec.start_at.empty())
    throw Misfit(spec, "it is not a copy of " + spec.from.ToString());
  if (TableRules::Of(table.properties()) != spec.rules ||
      table.schema().key.empty() != spec.keeps_changes) {
    throw Misfit(spec, "it was filled under another on_delete or keep");
  }
}

std::vector<PartitionTerm> PartitionTerms(const Schema& schema,
                                          const iceberg::PartitionSpec& spec) {
  std::vector<PartitionTerm> terms;
  for (const iceberg::PartitionField& field : spec) {
    terms.push_back({std::ranges::find(schema.fields, field.source, &Field::id)->name,
                     field.transform, field.width});
  }
  return terms;
}

Error Misfit(const TableSpec& spec, const std::string& cause) {
  return {ErrorKind::kInput, "the lake's table no longer fits the config: " + cause,
          std::format("If the config was changed by mistake, change it back. To copy the table "
                      "afresh, stop Headwater, {} and run again.",
                      spec.catalog->HowToRemove())};
}

bool FollowsASource(const iceberg::Table& table) {
  return table.properties().contains(kSourceTableProperty);
}

iceberg::MetadataEdit SettingsOf(const TableSpec& spec, const iceberg::Properties& now) {
  iceberg::MetadataEdit edit;
  const auto set = [&](const char* name, const std::optional<std::string>& value) {
    if (value != (now.contains(name) ? std::optional(now.at(name)) : std::nullopt))
      edit.properties[name] = value;
  };
  set(kSourceTableProperty, spec.from.ToString());
  set(kUniqueProperty, spec.unique_across_shards ? std::optional("true") : std::nullopt);
  return edit;
}

}  // namespace headwater
