#pragma once

#include <optional>
#include <vector>

#include "base/units.h"
#include "iceberg/table.h"
#include "table/file_set.h"

// `retain` drops whole partitions, by the first of the table's partition fields that is a time's.
namespace headwater {

// A table property, in microseconds. `retain` has dropped rows before it, and none after.
inline constexpr const char* kDroppedProperty = "headwater.dropped-before";

// The column that it goes by, if there is one.
std::optional<int> PartitionTimeColumn(const iceberg::PartitionSpec& spec, const Schema& schema);

// The start of the partition that holds `time`. Nothing if the table has no such field.
std::optional<Timestamp> PartitionStart(const iceberg::Table& table, Timestamp time);

// The files of the partitions that end by `time`.
std::vector<FileNumber> FilesBefore(const iceberg::Table& table, const FileSet& files,
                                    Timestamp time);

// Those of the files of `from` whose partitions were dropped by the time of `to`.
std::vector<FileNumber> ExpiredFiles(const iceberg::Table& table, const FileSet& files,
                                     const iceberg::Snapshot& from, const iceberg::Snapshot& to);

}  // namespace headwater
