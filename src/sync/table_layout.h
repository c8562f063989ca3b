#pragma once

#include <string>

#include "iceberg/table.h"
#include "sync/column_map.h"
#include "sync/table_spec.h"

// What a spec makes of a source's table, and whether the lake's table was made so.
namespace headwater {

// The columns of a shard's batches, with those that we add. Throws a config error if the spec does
// not fit them.
ColumnMap ColumnsFor(const TableSpec& spec, const TableDescription& source, const Shaper& shaper);

// What the lake's table is made with.
iceberg::Definition LayOut(const TableSpec& spec, Schema columns);

// Throws an input error if the table was made under rules other than the spec's.
void CheckRules(const iceberg::Table& table, const TableSpec& spec);

// The terms of a partition spec, with the names that their columns have now.
struct PartitionTerm {
  std::string column;
  iceberg::Transform transform{};
  int32_t width = 0;

  bool operator==(const PartitionTerm& other) const = default;
};
std::vector<PartitionTerm> PartitionTerms(const Schema& schema, const iceberg::PartitionSpec& spec);

// The error for a table that differs from its spec in a way that cannot be followed.
Error Misfit(const TableSpec& spec, const std::string& cause);

bool FollowsASource(const iceberg::Table& table);

// The table properties that come from the spec and may change with it.
iceberg::MetadataEdit SettingsOf(const TableSpec& spec, const iceberg::Properties& now);

}  // namespace headwater
