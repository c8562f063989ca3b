#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/schema.h"

namespace headwater::iceberg {

// One value in Iceberg's single-value binary form, or nothing for null.
using Value = std::optional<std::string>;

// A value for each field of a partition spec.
using Partition = std::vector<Value>;

struct ColumnMetrics {
  std::optional<int64_t> size_bytes;
  std::optional<int64_t> values;
  std::optional<int64_t> nulls;
  std::optional<int64_t> nans;
  Value lower;
  Value upper;

  bool operator==(const ColumnMetrics& other) const = default;
};

enum class Content { kData, kPositionDeletes, kEqualityDeletes };

// A Parquet file of a table, as a manifest describes it.
struct DataFile {
  Content content = Content::kData;
  std::string path;
  Partition partition;
  int64_t record_count = 0;
  int64_t size_bytes = 0;
  std::map<FieldId, ColumnMetrics> metrics;
  std::vector<int64_t> split_offsets;

  bool operator==(const DataFile& other) const = default;
};

}  // namespace headwater::iceberg
