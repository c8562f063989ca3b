#include "api/doctor.h"

#include <algorithm>
#include <format>
#include <memory>
#include <utility>

#include "api/pipeline.h"
#include "api/storage_checks.h"
#include "base/error.h"
#include "pipeline/selection.h"
#include "source/postgres/postgres.h"
#include "sync/attach.h"

namespace headwater::api {
namespace {

Finding CheckFit(const Config& config, const Warehouse& warehouse, const TableConfig& table,
                 const TableDescription& description) {
  try {
    LayOut(SpecOf(config, warehouse, table), *MakeShaper(table, description));
    return {.message = std::format("{}: its settings fit {}", table.name.ToString(),
                                   table.source_table.ToString())};
  } catch (const Error& error) {
    return Problem(error.About(table.name.ToString()));
  }
}

// Nothing if the source cannot be reached or refuses the table, both of which Diagnose reports.
std::optional<TableDescription> TryDescribe(Source* source, const TableRequest& request) {
  try {
    return source != nullptr ? std::optional(source->Describe(request)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::unique_ptr<Source> TryConnect(const SourceConfig& source) {
  try {
    return postgres::Connect(source.postgres, {});
  } catch (const Error&) {
    return nullptr;
  }
}

// Adds what it finds about the source's tables in the lake to `tables`.
Checkup CheckSource(const Config& config, const Warehouse& warehouse, const SourceConfig& source,
                    Checkup& tables) {
  const auto connection = TryConnect(source);
  std::vector<TableRequest> requests;
  for (const TableConfig& table : config.tables) {
    if (table.source != source.name) continue;
    try {
      requests.push_back(MakeRequest(table));
    } catch (const Error& error) {
      tables.findings.push_back(Problem(error.About(table.name.ToString())));
      continue;
    }
    if (const auto description = TryDescribe(connection.get(), requests.back())) {
      tables.findings.push_back(CheckFit(config, warehouse, table, *description));
    }
  }
  return {"source " + source.name, postgres::Diagnose(source.postgres, requests)};
}

}  // namespace

std::vector<Checkup> Doctor(const Config& config) {
  const Warehouse warehouse(config);
  std::vector<Checkup> checkups = {{"storage", CheckStorage(config, warehouse)}};
  const bool readable = std::ranges::none_of(checkups.front().findings, [](const Finding& finding) {
    return finding.level == Finding::Level::kProblem;
  });
  Checkup tables{"tables"};
  for (const SourceConfig& source : config.sources) {
    checkups.push_back(CheckSource(config, warehouse, source, tables));
  }
  for (const auto& [table, status] : readable ? Status(config) : std::vector<TableReport>()) {
    if (!status.error_is_its_own) continue;
    // What keeps a table from its first commit has been checked above, and may be mended by now.
    tables.findings.push_back(
        {status.position ? Finding::Level::kProblem : Finding::Level::kWarning,
         std::format("{} stopped in the last run: {}", table, status.error),
         status.remedy + "\nOnce that is done, the next run clears this."});
  }
  if (config.tables.empty()) {
    tables.findings.push_back(
        {Finding::Level::kProblem, "the config has no tables", "Add one under `tables`."});
  }
  if (!tables.findings.empty()) checkups.push_back(std::move(tables));
  return checkups;
}

}  // namespace headwater::api
