#include "api/doctor.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <memory>
#include <system_error>
#include <utility>

#include "api/pipeline.h"
#include "base/error.h"
#include "iceberg/partition.h"
#include "pipeline/selection.h"
#include "source/postgres/postgres.h"
#include "table/writer.h"

namespace headwater::api {
namespace {

Finding Problem(const Error& error) {
  return {Finding::Level::kProblem, error.what(), error.remedy()};
}

// A folder that is yet to be made is tried through the nearest one above it that exists.
Finding CheckWritable(std::string_view what, const std::filesystem::path& folder) {
  std::filesystem::path existing = folder;
  std::error_code ignored;
  while (!exists(existing, ignored) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  std::string probe = existing / ".headwater-doctor-XXXXXX";
  const int file = mkstemp(probe.data());
  const bool written = file >= 0 && write(file, "?", 1) == 1;
  const int code = errno;
  if (file >= 0) {
    close(file);
    unlink(probe.c_str());
  }
  if (written) return {.message = std::format("{} {} is writable", what, folder.string())};
  return Problem(
      Error::FromErrno(std::format("cannot write to {} {}", what, folder.string()), code));
}

Finding CheckFit(const TableConfig& table, const TableDescription& description) {
  try {
    const auto shaper = MakeShaper(table, description);
    iceberg::ParsePartitionSpec(table.partition_by, StoredSchema(shaper->schema()));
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
Checkup CheckSource(const Config& config, const SourceConfig& source, Checkup& tables) {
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
      tables.findings.push_back(CheckFit(table, *description));
    }
  }
  return {"source " + source.name, postgres::Diagnose(source.postgres, requests)};
}

}  // namespace

std::vector<Checkup> Doctor(const Config& config) {
  const std::string warehouse = config.warehouse.substr(std::string_view("file://").size());
  std::vector<Checkup> checkups = {
      {"storage",
       {CheckWritable("the warehouse", warehouse), CheckWritable("the cache", config.cache_dir)}}};
  Checkup tables{"tables"};
  for (const SourceConfig& source : config.sources) {
    checkups.push_back(CheckSource(config, source, tables));
  }
  for (const auto& [table, status] : Status(config)) {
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
