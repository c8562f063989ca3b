#include "pipeline/warehouse.h"

#include "iceberg/foreign_catalog.h"

#include <algorithm>

namespace headwater {

Warehouse::Warehouse(const Config& config)
    : config_(config),
      stores_(std::make_shared<Stores>(
          config.s3,
          std::make_shared<FileCache>(config.cache_dir / "objects", config.s3_cache_size))) {
  if (config.catalog) rest_.emplace(*config.catalog, stores_);
}

std::shared_ptr<iceberg::Catalog> Warehouse::CatalogOf(const TableConfig& table) const {
  const std::string given = table.external.value_or("");
  const std::string location = given.empty() ? config_.Location(table) : given;
  if (rest_ && given.empty()) {
    const auto catalog = rest_->For(table.name, location);
    return table.external ? iceberg::ReadOnly(catalog) : catalog;
  }
  return table.external ? iceberg::ReadOnly(stores_->For(location), location)
                        : iceberg::InFolder(store(), location);
}

WriterOptions WriterOptionsFor(const Config& config, const TableConfig& table) {
  constexpr int64_t kTablesPerFamily = 100;  // Nobody knows yet.
  const int64_t tables = std::ssize(config.tables) + kTablesPerFamily * std::ssize(config.families);
  return {.cache_dir = config.cache_dir,
          .files = {table.compression, std::min(table.target_file_size, config.memory_limit / 16),
                    table.sort_by},
          .resident_index_bytes = config.memory_limit / 8 / tables,
          .retention = table.retention,
          .format_version = table.format_version};
}

}  // namespace headwater
