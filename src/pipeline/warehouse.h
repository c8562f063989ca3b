#pragma once

#include <memory>
#include <optional>

#include "iceberg/rest_catalog.h"
#include "pipeline/config.h"
#include "store/stores.h"
#include "table/writer_options.h"

namespace headwater {

// The stores and catalogs that a config names. What it gives may outlive it.
class Warehouse {
 public:
  // `config` must outlive it.
  explicit Warehouse(const Config& config);

  // For our own records, under the config's `warehouse`.
  std::shared_ptr<ObjectStore> store() const { return stores_->For(config_.warehouse); }

  std::shared_ptr<iceberg::Catalog> CatalogOf(const TableConfig& table) const;

 private:
  const Config& config_;
  std::shared_ptr<Stores> stores_;
  std::optional<iceberg::RestCatalogs> rest_;
};

WriterOptions WriterOptionsFor(const Config& config, const TableConfig& table);

}  // namespace headwater
