#pragma once

#include "derive/evaluation.h"
#include "derive/keeping.h"
#include "derive/slice.h"

namespace headwater {

// For many rows of each input, on all cores.
Evaluator BulkEvaluator(Computation& computation, const std::vector<RowSet>& rows,
                        const StoredRows& stored);

struct Rebuilt {
  iceberg::MetadataEdit edit;  // To be committed with the rows.
  bool must_reopen = false;    // After that commit.
};

// Computes the piece, and stages it in the place of its stored rows, under the program's columns.
// For `is_current`, see StoredRows. Throws like Evaluator::Run, and an input error if a key is bad.
Rebuilt Rebuild(Computation& computation, const Piece& piece, bool is_current, Output& output);

}  // namespace headwater
