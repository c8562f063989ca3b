#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <vector>

#include "derive/input.h"

namespace headwater {

// Runs the statement, which is of `select`, on these rows of each input. If it fails on one of
// them, the input error names that row by its key, and quotes no other value.
void Evaluate(Statement& statement, const Select& select, const Inputs& inputs,
              std::vector<RowSet> rows,
              const std::function<void(const std::shared_ptr<arrow::RecordBatch>&)>& take);

}  // namespace headwater
