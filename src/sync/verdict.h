#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>

namespace headwater {

// How a table differs from its source.
struct Verdict {
  enum class Difference { kMissing, kExtra, kDifferent };

  static constexpr int64_t kMaxKeys = 100;
  static constexpr const char* kDifferenceColumn = "_difference";

  int64_t compared = 0;   // The source's rows.
  int64_t missing = 0;    // From the table.
  int64_t extra = 0;      // In the table alone.
  int64_t different = 0;  // In a column.

  // The first of them: the kind of difference, and then the key's columns. Null if there is none.
  std::shared_ptr<arrow::RecordBatch> keys;

  void Add(Difference difference, const std::shared_ptr<arrow::RecordBatch>& more_keys);
  void Add(const Verdict& other);

  int64_t differences() const { return missing + extra + different; }
};

}  // namespace headwater
