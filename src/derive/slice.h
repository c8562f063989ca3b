#pragma once

#include <mutex>

#include "derive/computation.h"
#include "derive/output.h"

namespace headwater {

// The rows of a table whose whole number or time in one column is in a range. A time counts in
// microseconds, as UTC if it has no zone, and a null lies beyond every end.
struct Slice {
  std::string column;  // Empty for all rows.
  int64_t from = INT64_MIN;
  std::optional<int64_t> to;

  // For rows that have the column.
  std::vector<uint32_t> RowsWithin(const arrow::RecordBatch& rows) const;
  std::shared_ptr<arrow::RecordBatch> Cut(const std::shared_ptr<arrow::RecordBatch>& rows) const;
};

// The rows that can still be computed, since no input's `retain` has dropped what they come of.
// Nothing if some cannot, and no column tells which.
std::optional<Slice> ComputableSlice(const Computation& computation);

// A slice, with enough rows of each input to compute it, and the rows that the table has of it.
struct Piece {
  Slice slice;
  std::vector<RowSet> inputs;
  RowSet stored;
};

// Cuts a table into pieces along the files of its roots, so that few files are read twice.
class Slicer {
 public:
  // The computation must outlive it.
  explicit Slicer(const Computation& computation) : computation_(computation) {}

  // The first piece of the slice. It is all of it unless that can go by the program's column.
  Piece First(Slice slice, Output& output);

  // All of it.
  Piece Whole(const Slice& slice, Output& output);

  // All that can still be computed, for a new program. Throws an input error if the stored rows
  // that cannot would lose values.
  Piece Computable(Output& output);

 private:
  struct Span {
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;

    bool Meets(const Slice& slice) const {
      return most >= slice.from && (!slice.to || least < slice.to);
    }
  };

  const Span& SpanOf(const std::string& name, const std::function<NextBatch()>& read_values);
  std::vector<RowSet> WithLookups(std::vector<RowSet> roots, int64_t size) const;
  RowSet StoredWithin(const Slice& slice, Output& output);

  const Computation& computation_;
  std::mutex mutex_;
  std::map<std::string, Span> spans_;  // By column and file.
};

}  // namespace headwater
