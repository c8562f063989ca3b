#pragma once

#include <string>

#include "base/error.h"
#include "iceberg/table.h"
#include "pipeline/warehouse.h"
#include "sql/lake.h"

namespace headwater::api {

// Calls `work` with the table of this name and its config, and has any error name the table.
template <typename Work>
auto WithTable(const Config& config, const std::string& name, const Work& work) {
  const TableConfig& wanted = config.FindTable(name);
  auto table = iceberg::Table::Load(Warehouse(config).CatalogOf(wanted));
  if (!table) throw TableNotCreated(wanted.name);
  try {
    return work(*table, wanted);
  } catch (const Error& error) {
    throw error.About(wanted.name.ToString());
  }
}

}  // namespace headwater::api
