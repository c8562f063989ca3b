#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "derive/input.h"
#include "derive/output.h"
#include "derive/program.h"

namespace headwater {

// The rows of a table whose time in one column is from one time and before another, or null where
// there is no upper end.
struct TimeRange {
  std::string column;  // Empty for all rows.
  std::optional<Timestamp> from;
  std::optional<Timestamp> to;

  // For rows that have the column. A time with no zone is taken as UTC.
  std::vector<uint32_t> RowsWithin(const arrow::RecordBatch& rows) const;
  std::shared_ptr<arrow::RecordBatch> Cut(const std::shared_ptr<arrow::RecordBatch>& rows) const;
};

// The rows that can still be computed, since no input's `retain` has dropped what they come of.
// Nothing if some cannot, and no column tells which.
std::optional<TimeRange> ComputableRange(const Program& program, const Inputs& inputs);

// Computes all of the table, in parallel, and gives the rows that are in the range.
void ComputeAll(const DerivedSpec& spec, const Program& program, const Inputs& inputs,
                const TimeRange& range,
                const std::function<void(const std::shared_ptr<arrow::RecordBatch>&)>& take);

struct Rebuilt {
  iceberg::MetadataEdit edit;  // To be committed with the rows.
  bool must_reopen = false;    // After that commit.
};

// Stages those rows in the place of the stored ones of the range, under the program's columns.
Rebuilt Rebuild(const DerivedSpec& spec, const Program& program, const Inputs& inputs,
                TimeRange range, Output& output);

}  // namespace headwater
