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

// Where a deletion vector lies in its Puffin file.
struct Blob {
  std::string data_path;  // Of the file whose rows it deletes.
  int64_t offset = 0;
  int64_t size_bytes = 0;

  bool operator==(const Blob& other) const = default;
};

// A Parquet file or a deletion vector of a table, as a manifest describes it.
struct DataFile {
  Content content = Content::kData;
  std::string path;
  Partition partition;
  int64_t record_count = 0;
  int64_t size_bytes = 0;
  std::map<FieldId, ColumnMetrics> metrics;
  std::vector<int64_t> split_offsets;
  std::optional<Blob> vector;

  // Known once it has been read from a manifest. Only format 3 has row ids.
  std::optional<int64_t> first_row_id;
  int64_t sequence_number = 0;

  // Tells it from the table's other live files. Vectors share a path.
  std::string id() const { return vector ? path + "#" + std::to_string(vector->offset) : path; }

  bool operator==(const DataFile& other) const = default;
};

}  // namespace headwater::iceberg
