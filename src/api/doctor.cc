#include "api/doctor.h"

#include <algorithm>
#include <format>
#include <memory>
#include <utility>

#include "api/status.h"
#include "api/storage_checks.h"
#include "base/error.h"
#include "ingest/ingest_state.h"
#include "pipeline/ingest_specs.h"
#include "pipeline/run.h"
#include "pipeline/specs.h"
#include "sync/table_layout.h"

namespace headwater::api {
namespace {

bool HasProblem(const Checkup& checkup) {
  return std::ranges::contains(checkup.findings, Finding::Level::kProblem, &Finding::level);
}

Finding CheckFit(const TableSpec& spec, const TableDescription& description) {
  try {
    ColumnsFor(spec, description, *spec.make_shaper(description));
    return {.message = std::format("{}: its settings fit {}", spec.name, spec.from.ToString())};
  } catch (const Error& error) {
    return Problem(error.About(spec.name));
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

// Null if the host cannot be reached, which Diagnose reports.
std::unique_ptr<Source> TryConnect(const HostConfig& host, std::vector<TableName>& listed) {
  try {
    std::unique_ptr<Source> source = ConnectTo(host.database, {});
    listed = source->ListTables();
    return source;
  } catch (const Error&) {
    return nullptr;
  }
}

// The source's tables and families, but for those whose settings are wrong in themselves.
std::vector<TableSpec> SpecsOf(const Config& config, const Warehouse& warehouse,
                               const SourceConfig& source, Checkup& tables) {
  std::vector<TableConfig> entries = config.tables;
  for (const FamilyConfig& family : config.families) entries.push_back(family.table);
  std::vector<TableSpec> specs;
  for (const TableConfig& table : entries) {
    try {
      if (table.source == source.name) specs.push_back(SpecOf(config, warehouse, table));
    } catch (const Error& error) {
      tables.findings.push_back(Problem(error));
    }
  }
  return specs;
}

// Adds what it finds about the lake's tables to `tables`.
std::vector<Finding> CheckHost(const HostConfig& host, std::span<const TableSpec> specs,
                               Checkup& tables) {
  std::vector<TableName> listed;
  const auto connection = TryConnect(host, listed);
  std::vector<TableRequest> requests;
  for (const TableSpec& spec : specs) {
    for (const TableName& name : spec.is_listed() ? listed : std::vector{spec.from.exact()}) {
      if (!spec.from.Matches(name)) continue;
      const auto description =
          TryDescribe(connection.get(), requests.emplace_back(spec.RequestFor(name)));
      if (!description) continue;
      Finding fit = CheckFit(spec, *description);
      if (!std::ranges::contains(tables.findings, fit.message, &Finding::message))
        tables.findings.push_back(std::move(fit));
    }
  }
  return DiagnoseDatabase(host.database, requests);
}

std::vector<Finding> CheckMessages(const Config& config, const Warehouse& warehouse,
                                   const SourceConfig& source) {
  std::vector<Finding> findings;
  try {
    const IngestSpec spec = IngestSpecOf(config, warehouse, source);
    SourceRecord record = SourceRecordFile(warehouse.store(), config.warehouse, source.name).Load();
    const std::unique_ptr<MessageSource> connection = spec.connect({});
    for (const IngestTable& table : spec.tables) {
      const std::optional<iceberg::Table> stored = iceberg::Table::Load(table.catalog);
      const IngestState state =
          IngestState::Read(stored ? &*stored : nullptr, &record.tables[table.name]);
      Subscription subscription = table.subscription;
      subscription.has_begun = state.has_begun;
      subscription.cursors = state.cursors;
      findings.emplace_back(connection->Diagnose(subscription))
          .message.insert(0, table.name + ": ");
    }
  } catch (const Error& error) {
    findings.push_back(Problem(error));
  }
  return findings;
}

}  // namespace

std::vector<Checkup> Doctor(const Config& config) {
  const Warehouse warehouse(config);
  std::vector<Checkup> checkups = {{"storage", CheckStorage(config, warehouse)}};
  const bool readable = !HasProblem(checkups.front());
  Checkup tables{"tables"};
  for (const SourceConfig& source : config.sources) {
    if (source.has_messages()) {
      checkups.push_back({"source " + source.name, CheckMessages(config, warehouse, source)});
      continue;
    }
    const std::vector<TableSpec> specs = SpecsOf(config, warehouse, source, tables);
    for (const HostConfig& host : source.hosts) {
      checkups.push_back(
          {"source " + source.name + (source.has_shards ? ", shard " + host.name : ""),
           CheckHost(host, specs, tables)});
    }
    // What is left is how the shards go together.
    if (std::ranges::any_of(specs, &TableSpec::sharded) && !HasProblem(tables) &&
        std::ranges::none_of(checkups, HasProblem)) {
      for (const Error& error : PreviewPipeline(config, {.source = source.name}).errors)
        tables.findings.push_back(Problem(error));
    }
  }
  for (const auto& [table, source, status] :
       readable ? Status(WithFamilyTables(config)) : std::vector<TableReport>()) {
    if (!status.error_is_its_own) continue;
    // What keeps a table from its first commit has been checked above, and may be mended by now.
    tables.findings.push_back(
        {status.has_commits ? Finding::Level::kProblem : Finding::Level::kWarning,
         std::format("{} stopped in the last run: {}", table, status.error),
         status.remedy + "\nOnce that is done, the next run clears this."});
  }
  if (config.tables.empty() && config.families.empty()) {
    tables.findings.push_back(
        {Finding::Level::kProblem, "the config has no tables", "Add one under `tables`."});
  }
  if (!tables.findings.empty()) checkups.push_back(std::move(tables));
  return checkups;
}

}  // namespace headwater::api
