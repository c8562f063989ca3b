#pragma once

#include <stop_token>

#include "derive/derived_table.h"
#include "sync/verdict.h"

namespace headwater {

// A derived table's newest snapshot, with its inputs as that was computed from them.
struct Computed {
  // Throws an input error if it was computed by other SQL, or from snapshots that are gone.
  Computed(const DerivedSpec& spec, iceberg::Table stored, const std::stop_token& stop);

  iceberg::Table table;
  ThreadPool pool{1};
  Computation computation;
};

struct Comparison {
  Verdict verdict;
  Schema key;  // The columns of its keys. Where the table has none, they are whole rows.
};

// Computes the slice again. Floats may differ by rounding.
Comparison Compare(Computed& computed, const Slice& slice);

}  // namespace headwater
