#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <string>

#include "iceberg/data_file.h"
#include "model/schema.h"

namespace headwater::iceberg {

// In Iceberg's single-value form. A bound is exact if it is one of the values.
struct Bounds {
  std::string lower;
  std::string upper;
  bool lower_exact = true;
  bool upper_exact = true;
};

// The counts and bounds of a column that is not a list. One pass over the values serves both the
// Parquet footer and the manifest.
class ColumnSummary {
 public:
  explicit ColumnSummary(Type type);

  void Add(const arrow::Array& values);
  void Merge(const ColumnSummary& other);

  int64_t nulls() const { return nulls_; }

  // Strings are cut to `max_length` code points, and binary to as many bytes. There are no bounds
  // if all values are null, if a cut upper bound cannot be raised, or if some engine orders these
  // values differently from Iceberg and would skip rows that match its filter:
  //  - Bounds may not cover NaN, which is the greatest number to Spark, DuckDB and Postgres.
  //  - Java compares the halves of a UUID as signed numbers, and ClickHouse the second half first.
  std::optional<Bounds> ToBounds(int64_t max_length) const;

  // All but the size.
  ColumnMetrics ToMetrics(int64_t max_bound_length) const;

 private:
  bool Boundable() const { return nans_ == 0 && type_.kind != TypeKind::kUuid; }
  void Cover(const std::string& value);

  Type type_;
  int64_t values_ = 0;
  int64_t nulls_ = 0;
  int64_t nans_ = 0;
  Value least_;
  Value greatest_;
};

}  // namespace headwater::iceberg
