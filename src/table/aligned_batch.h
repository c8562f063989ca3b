#pragma once

#include <vector>

#include "model/change_batch.h"
#include "model/schema.h"

namespace headwater {

// Changes with all of a table's columns but `_written_at`.
struct AlignedBatch {
  ChangeBatch changes;
  std::vector<int> named;    // The columns that the changes came with, but for the key.
  std::vector<int> unnamed;  // The others, but for our own. They are null.
};

// `given` has the key and any other columns of `schema`, by name, and none of our own, which are
// the last `own_columns`. Those come out null, but for `_deleted`.
AlignedBatch Align(const ChangeBatch& given, const Schema& schema, int own_columns);

}  // namespace headwater
