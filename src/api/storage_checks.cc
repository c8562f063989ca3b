#include "api/storage_checks.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <system_error>

#include "base/random.h"

namespace headwater::api {
namespace {

// For a commit of updates to one partition, with its share of upkeep, as a test counts them;
// and for a source's record, which is saved about as often as its busiest table commits.
constexpr double kWritesPerCommit = 9;
constexpr double kReadsPerCommit = 8;
constexpr double kWritesPerRecord = 1;

// S3 Standard's list prices in us-east-1, in dollars.
constexpr double kPricePerWrite = 0.005 / 1000;
constexpr double kPricePerRead = 0.0004 / 1000;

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

Finding CheckBucket(const Config& config, ObjectStore& store) {
  try {
    const std::string probe =
        std::format("{}/_headwater/doctor-{}", config.warehouse, RandomUuid());
    store.CreateIfAbsent(probe, "?");
    store.Get(probe);
    store.Delete(probe);
    store.List(probe);
    return {.message = std::format("the warehouse {} is writable", config.warehouse)};
  } catch (const Error& error) {
    return Problem(error);
  }
}

Finding CheckCatalog(const Config& config, const Warehouse& warehouse) {
  try {
    iceberg::Table::Load(warehouse.CatalogOf(config.tables.front()));
    return {.message = std::format("the catalog at {} answers", config.catalog->uri)};
  } catch (const Error& error) {
    return Problem(error);
  }
}

Finding EstimateCost(const Config& config) {
  const auto per_month = [](Duration interval) {
    return static_cast<double>(std::chrono::days(30) / interval);
  };
  double dollars = 0;
  for (const SourceConfig& source : config.sources) {
    double most_commits = 0;
    for (const TableConfig& table : config.tables) {
      if (table.source != source.name) continue;
      most_commits = std::max(most_commits, per_month(table.commit_interval));
      dollars += per_month(table.commit_interval) *
                 (kWritesPerCommit * kPricePerWrite + kReadsPerCommit * kPricePerRead);
    }
    dollars += most_commits * kWritesPerRecord * kPricePerWrite;
  }
  return {.message = std::format("S3's requests cost about ${:.0f} a month if every table changes "
                                 "in every commit_interval; "
                                 "more if a commit touches several partitions",
                                 dollars)};
}

}  // namespace

std::vector<Finding> CheckStorage(const Config& config, const Warehouse& warehouse) {
  const bool on_s3 = IsOnS3(config.warehouse);
  std::vector<Finding> findings = {
      on_s3 ? CheckBucket(config, *warehouse.store())
            : CheckWritable("the warehouse",
                            config.warehouse.substr(std::string_view("file://").size())),
      CheckWritable("the cache", config.cache_dir)};
  if (config.catalog && !config.tables.empty()) findings.push_back(CheckCatalog(config, warehouse));
  if (on_s3) findings.push_back(EstimateCost(config));
  return findings;
}

}  // namespace headwater::api
