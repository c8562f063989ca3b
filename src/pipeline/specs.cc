#include "pipeline/specs.h"

#include <algorithm>
#include <set>

#include "pipeline/selection.h"
#include "sync/source_record.h"

namespace headwater {
namespace {

constexpr Duration kMaxTick = std::chrono::seconds(1);

}  // namespace

TableSpec SpecOf(const Config& config, const Warehouse& warehouse, const TableConfig& table) {
  try {
    return {.name = table.name.ToString(),
            .catalog = warehouse.CatalogOf(table),
            .from = table.source_table,
            .sharded = table.sharded,
            .unique_across_shards = table.unique_across_shards,
            .of_family = table.of_family,
            .needs_approval = table.stops_on_schema_change,
            .withholds = !table.selection.where.empty() || !table.selection.mask.empty(),
            .start_at = table.start_at,
            .request = MakeRequest(table),
            .make_shaper = std::bind_front(MakeShaper, table),
            .partition_by = table.partition_by,
            .rules = table.rules,
            .keeps_changes = table.keeps_changes,
            .commit_interval = table.commit_interval,
            .writer = WriterOptionsFor(config, table)};
  } catch (const Error& error) {
    throw error.About(table.name.ToString());
  }
}

SourceSpec SpecOf(const Config& config, const Warehouse& warehouse, const SourceConfig& source,
                  const std::function<bool(const std::string&)>& selects) {
  SourceSpec spec{.name = source.name,
                  .copy_workers = source.copy_workers,
                  .copy_chunk_bytes = source.copy_chunk_size,
                  .copy_bytes_per_second = source.copy_rate,
                  .max_retained_log = source.max_retained_log,
                  .tick = kMaxTick};
  for (const HostConfig& host : source.hosts)
    spec.hosts.push_back({host.name, std::bind_front(ConnectTo, host.database)});
  const auto spec_of = [&, selects](const TableConfig& table) {
    TableSpec made = SpecOf(config, warehouse, table);
    made.selected = !selects || selects(made.name);
    return made;
  };
  std::set<TableName> own_entries;
  for (const TableConfig& table : config.tables) {
    if (table.of_family) continue;
    own_entries.insert(table.name);
    if (table.source != source.name) continue;
    spec.tables.push_back(spec_of(table));
    spec.tick = std::min(spec.tick, table.commit_interval);
  }
  for (const FamilyConfig& family : config.families) {
    if (family.table.source != source.name) continue;
    MakeRequest(family.table);  // For its errors.
    spec.tick = std::min(spec.tick, family.table.commit_interval);
    spec.families.push_back(
        {family.table.source_table,
         [&family, spec_of, own_entries](const std::string& name) -> std::optional<TableSpec> {
           const TableConfig table = family.Member(name);
           if (own_entries.contains(table.name)) return std::nullopt;
           return spec_of(table);
         }});
  }
  return spec;
}

Config WithFamilyTables(Config config) {
  if (config.families.empty()) return config;
  const Warehouse warehouse(config);
  for (const FamilyConfig& family : config.families) {
    const SourceRecord record =
        SourceRecordFile(warehouse.store(), config.warehouse, family.table.source).Load();
    for (const auto& [name, entry] : record.tables) {
      if (entry.shards.empty()) continue;
      const TableName& origin = entry.shards.begin()->second.table;
      TableConfig table = family.Member(origin.name);
      if (family.table.source_table.Matches(origin) && table.name.ToString() == name &&
          !std::ranges::contains(config.tables, table.name, &TableConfig::name)) {
        config.tables.push_back(std::move(table));
      }
    }
  }
  return config;
}

}  // namespace headwater
