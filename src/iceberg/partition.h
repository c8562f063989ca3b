#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/data_file.h"
#include "model/schema.h"

namespace headwater::iceberg {

enum class Transform { kIdentity, kYear, kMonth, kDay, kHour, kBucket, kTruncate };

struct PartitionField {
  FieldId source{};
  FieldId id{};
  std::string name;
  Transform transform = Transform::kIdentity;
  int32_t width = 0;  // The N of bucket and truncate.

  bool operator==(const PartitionField& other) const = default;
};

using PartitionSpec = std::vector<PartitionField>;

// From the config's `partition_by`: "region", "day(created_at)", "bucket(16, id)",
// "truncate(4, name)". The schema's field ids must be assigned. Throws a config error.
PartitionSpec ParsePartitionSpec(std::span<const std::string> terms, const Schema& schema);

// Of such a term, before the table's columns are known. Throws a config error.
struct PartitionSource {
  std::string column;
  bool is_time = false;  // It is taken by year, month, day or hour.
};
PartitionSource SourceOfTerm(std::string_view term);

struct PartitionRows {
  Partition partition;
  std::vector<uint32_t> rows;  // Ascending.
};

// Groups the rows of a batch, whose columns begin with those of `schema` that the spec uses at the
// same indexes. An empty spec gives one group.
std::vector<PartitionRows> SplitByPartition(const PartitionSpec& spec, const Schema& schema,
                                            const arrow::RecordBatch& rows);

}  // namespace headwater::iceberg
