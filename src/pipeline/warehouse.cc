#include "pipeline/warehouse.h"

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
  const std::string location = config_.Location(table);
  return rest_ ? rest_->For(table.name, location) : iceberg::InFolder(store(), location);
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
