#pragma once

#include <map>
#include <mutex>
#include <string>

#include "pipeline/lineage.h"
#include "pipeline/warehouse.h"
#include "sync/status.h"

namespace headwater {

// What the warehouse says about tables. It reads each source's record once, and contacts no source.
class StatusReader {
 public:
  // The arguments must outlive it.
  StatusReader(const Config& config, const Warehouse& warehouse, const Lineage& lineage)
      : config_(config), warehouse_(warehouse), lineage_(lineage) {}

  // One whose records cannot be read counts as stopped. Thread-safe.
  TableStatus Of(const TableConfig& table);

 private:
  const SourceRecord& RecordOf(const std::string& source);
  TableStatus OfDerived(const TableConfig& table);

  const Config& config_;
  const Warehouse& warehouse_;
  const Lineage& lineage_;
  std::mutex mutex_;
  std::map<std::string, SourceRecord> records_;
};

}  // namespace headwater
