#pragma once

#include <vector>

#include "iceberg/table.h"
#include "table/file_set.h"
#include "table/index.h"

namespace headwater {

// After `files` has advanced by `difference`: stages the deletion of rows that were to be deleted
// and have only been moved, and returns, sorted, the keys that both the staged changes and the
// other writers touched. It reads the keys of what they wrote, and nothing of the rest of the
// table.
std::vector<KeyHash> Contest(const iceberg::Table& table, const FileSet::Difference& difference,
                             const Index& index, FileSet& files);

}  // namespace headwater
