#pragma once

#include <string>
#include <vector>

#include "iceberg/table.h"

namespace headwater {

// Set from a change of key until the rows that the new key does not tell apart have been removed.
inline constexpr const char* kRekeyedProperty = "headwater.rekeyed";

// What the columns that a source fills are to become.
struct ColumnChange {
  Schema columns;

  // For each, the name of the field that it continues, which has its type or promotes to it. Empty
  // for a new field. Fields that none continues are dropped.
  std::vector<std::string> former_names;
};

// Throws an input or config error if the table cannot take the change.
iceberg::MetadataEdit ChangeColumns(const iceberg::Table& table, const ColumnChange& change);

}  // namespace headwater
