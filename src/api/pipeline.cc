#include "api/pipeline.h"

#include "base/error.h"
#include "source/postgres/postgres.h"
#include "store/object_store.h"

namespace headwater::api {

std::vector<Error> Run(const Config& config, const RunOptions& options,
                       const std::stop_token& stop) {
  if (config.tables.empty()) {
    throw Error(ErrorKind::kConfig, "the config has no tables",
                "Add one under `tables`, such as `raw.users: {from: app, table: public.users}`.");
  }
  return RunPipeline(config, options, stop);
}

std::vector<TableReport> Status(const Config& config) {
  const auto store = OpenLocalStore();
  std::vector<TableReport> reports;
  for (const TableConfig& table : config.tables) {
    TableReport& report = reports.emplace_back(table.name.ToString());
    report.status = ReadTableStatus(store, config.warehouse, table.source, report.table,
                                    config.Location(table));
  }
  return reports;
}

std::vector<std::string> Teardown(const Config& config, const std::string& source) {
  return postgres::Teardown(config.FindSource(source).postgres);
}

}  // namespace headwater::api
