#include "api/pipeline.h"

#include <algorithm>

#include "base/error.h"
#include "source/postgres/postgres.h"

namespace headwater::api {

std::vector<Error> Run(const Config& config, const RunOptions& options,
                       const std::stop_token& stop) {
  if (std::ranges::all_of(config.tables, &std::string::empty, &TableConfig::source)) {
    throw Error(ErrorKind::kConfig, "the config has no tables that follow a source",
                "Add one under `tables`, such as `raw.users: {from: app, table: public.users}`.");
  }
  return RunPipeline(config, options, stop);
}

std::vector<TableReport> Status(const Config& config) {
  const Warehouse warehouse(config);
  std::vector<TableReport> reports;
  for (const TableConfig& table : config.tables) {
    TableReport& report = reports.emplace_back(table.name.ToString());
    report.status = ReadTableStatus(warehouse.store(), config.warehouse, table.source, report.table,
                                    warehouse.CatalogOf(table));
  }
  return reports;
}

std::vector<std::string> Teardown(const Config& config, const std::string& source) {
  return postgres::Teardown(config.FindSource(source).postgres);
}

}  // namespace headwater::api
