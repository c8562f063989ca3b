#include "api/read.h"

#include <arrow/api.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "api/keys.h"
#include "base/arrow_status.h"
#include "iceberg/table.h"
#include "sql/lake.h"
#include "store/object_store.h"
#include "table/reader.h"

namespace headwater::api {
namespace {

// Null if the table has not been created.
std::shared_ptr<TableReader> Open(const Config& config, const TableConfig& wanted,
                                  std::vector<TableName>& incomplete) {
  auto table = iceberg::Table::Load(OpenLocalStore(), config.Location(wanted));
  if (!table) return nullptr;
  const iceberg::Snapshot* snapshot = table->current();
  const iceberg::Properties::value_type copying("headwater.state", "copying");
  if (snapshot == nullptr || std::ranges::contains(snapshot->summary, copying)) {
    incomplete.push_back(wanted.name);
  }
  return std::make_shared<TableReader>(*std::move(table), config.cache_dir);
}

TableScan ScanOf(const std::shared_ptr<TableReader>& reader) {
  return {.schema = reader->schema(),
          .parts = reader->part_count(),
          .rows = reader->row_count(),
          .open = [reader](size_t part, std::span<const int> columns) {
            return reader->Scan(part, columns);
          }};
}

// The rows as `select *` gives them.
QueryResult SelectAll(const Schema& schema, const std::shared_ptr<arrow::RecordBatch>& rows) {
  const auto open = [rows](size_t, std::span<const int> columns) -> TableScan::NextBatch {
    return [rest = Ok(rows->SelectColumns({columns.begin(), columns.end()}))]() mutable {
      return std::exchange(rest, nullptr);
    };
  };
  Database database;
  database.AddTable({"main", "found"}, {.schema = schema, .open = open});
  return database.Prepare("from found").Run();
}

}  // namespace

Rows Query(const Config& config, const std::string& sql) {
  Rows rows;
  Lake lake{.cache_dir = config.cache_dir, .memory_limit = config.memory_limit};
  for (const TableConfig& table : config.tables) lake.tables.push_back(table.name);
  lake.open = [&](const TableName& name) -> std::optional<TableScan> {
    const auto reader =
        Open(config, *std::ranges::find(config.tables, name, &TableConfig::name), rows.incomplete);
    return reader ? std::optional(ScanOf(reader)) : std::nullopt;
  };
  rows.result = QueryLake(lake, sql);
  return rows;
}

Lookup Get(const Config& config, const std::string& table, std::span<const std::string> values) {
  const TableConfig& wanted = config.FindTable(table);
  Lookup lookup;
  const auto reader = Open(config, wanted, lookup.rows.incomplete);
  if (!reader) throw TableNotCreated(wanted.name);
  try {
    const auto keys = ParseKeys(reader->schema(), values);
    const auto found = reader->Get(*keys);
    lookup.rows.result = SelectAll(reader->schema(), found);
    lookup.keys = keys->num_rows();
    lookup.missing = keys->num_rows() - found->num_rows();
  } catch (const Error& error) {
    throw error.About(wanted.name.ToString());
  }
  return lookup;
}

}  // namespace headwater::api
