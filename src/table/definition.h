#pragma once

#include <span>
#include <string>
#include <vector>

#include "iceberg/table.h"

// What a table is made with, and the columns that it gains later.
namespace headwater {

inline constexpr const char* kDeletedColumn = "_deleted";
inline constexpr const char* kOrderColumn = "_order";
inline constexpr const char* kWrittenAtColumn = "_written_at";

// In a table that several source tables fill, it tells which, and ends the key.
inline constexpr const char* kShardColumn = "_shard";

// How many columns a table had before any was added to it, once one has been.
inline constexpr const char* kFirstColumnsProperty = "headwater.first-columns";

// How changes apply to a table. They are stored with it, so that every writer keeps to the same.
struct TableRules {
  std::string order_by;  // The column whose highest value wins; if empty, the last change does.
  bool marks_deletes = false;  // A deleted row stays, with `_deleted` set.

  static TableRules Of(const iceberg::Properties& properties);

  // The columns of our own that a table ends in: `_deleted`, `_order` and `_written_at`, as needed.
  std::vector<Field> OwnColumns() const;

  bool operator==(const TableRules& other) const = default;
};

// A table with no key only grows. Throws a config error if the columns do not fit the rest.
iceberg::Definition Define(Schema columns, const TableRules& rules = {},
                           std::span<const std::string> partition_by = {});

// The table's schema without our own columns.
Schema ColumnsOf(const iceberg::Table& table);

// The same without those that were added since it was made, which its source knows nothing of.
Schema FirstColumnsOf(const iceberg::Table& table);

// Throws a config error for too many columns, or for two whose names SQL could not tell apart.
void CheckNames(const Schema& schema);

// Adds those of the columns whose names the table lacks. Throws like CheckNames.
iceberg::MetadataEdit AddColumns(const iceberg::Table& table, std::span<const Field> columns);

}  // namespace headwater
