#include "api/read.h"

#include <arrow/api.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "api/history.h"
#include "api/keys.h"
#include "base/arrow_status.h"
#include "iceberg/table.h"
#include "pipeline/warehouse.h"
#include "sql/lake.h"
#include "table/history.h"
#include "table/reader.h"

namespace headwater::api {
namespace {

// Null if the table has not been created.
std::shared_ptr<TableReader> Open(const Config& config, const Warehouse& warehouse,
                                  const TableConfig& wanted,
                                  const std::optional<std::string>& as_of, Rows& rows) {
  auto table = iceberg::Table::Load(warehouse.CatalogOf(wanted));
  if (!table) return nullptr;
  const iceberg::Snapshot* snapshot = table->current();
  try {
    if (as_of) snapshot = &Resolve(*table, *as_of);
  } catch (const Error& error) {
    throw error.About(wanted.name.ToString());
  }
  std::optional<iceberg::SnapshotId> id;
  SnapshotReport report{.state = wanted.source.empty() && !wanted.derivation ? "" : "copying"};
  if (snapshot != nullptr) {
    id = snapshot->id;
    report = SnapshotReport::Of(*table, *snapshot);
  }
  if (report.state == "copying") rows.incomplete.push_back(wanted.name);
  if (as_of) rows.notes.push_back(wanted.name.ToString() + ": " + report.ToString());
  return std::make_shared<TableReader>(*std::move(table), config.cache_dir, id);
}

TableScan ScanOf(const std::shared_ptr<TableReader>& reader) {
  return {.schema = reader->schema(),
          .parts = reader->part_count(),
          .rows = reader->row_count(),
          .open = [reader](size_t part, std::span<const int> columns) {
            return reader->Scan(part, columns);
          }};
}

}  // namespace

QueryResult SelectAll(const Schema& schema, TableScan::NextBatch next) {
  const auto open = [next = std::move(next)](size_t, std::span<const int> columns) {
    return [next, wanted = std::vector(columns.begin(), columns.end())] {
      const auto rows = next();
      return rows ? Ok(rows->SelectColumns(wanted)) : nullptr;
    };
  };
  Database database;
  database.AddTable({"main", "found"}, {.schema = schema, .open = open});
  return database.Prepare("from found").Run();
}

Rows Query(const Config& config, const std::string& sql, const std::optional<std::string>& as_of) {
  Rows rows;
  const Warehouse warehouse(config);
  Lake lake{.cache_dir = config.cache_dir, .memory_limit = config.memory_limit};
  for (const TableConfig& table : config.tables) lake.tables.push_back(table.name);
  lake.open = [&](const TableName& name) -> std::optional<TableScan> {
    const auto reader =
        Open(config, warehouse, *std::ranges::find(config.tables, name, &TableConfig::name), as_of,
             rows);
    return reader ? std::optional(ScanOf(reader)) : std::nullopt;
  };
  rows.result = QueryLake(lake, sql);
  return rows;
}

Lookup Get(const Config& config, const std::string& table, std::span<const std::string> values) {
  const TableConfig& wanted = config.FindTable(table);
  Lookup lookup;
  const auto reader = Open(config, Warehouse(config), wanted, {}, lookup.rows);
  if (!reader) throw TableNotCreated(wanted.name);
  try {
    const auto keys = ParseKeys(reader->schema(), values);
    const auto found = reader->Get(*keys);
    lookup.rows.result = SelectAll(
        reader->schema(), [rest = found]() mutable { return std::exchange(rest, nullptr); });
    lookup.keys = keys->num_rows();
    lookup.missing = keys->num_rows() - found->num_rows();
  } catch (const Error& error) {
    throw error.About(wanted.name.ToString());
  }
  return lookup;
}

}  // namespace headwater::api
