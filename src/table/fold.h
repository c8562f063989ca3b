#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "model/change_batch.h"
#include "table/key_hash.h"

namespace headwater {

// Where the value of a cell is to be had.
struct CellOrigin {
  enum class Kind : uint8_t {
    kBatch,    // In row `index` of the batch.
    kStored,   // In the stored row of key `index` of the fold, if there is one.
    kUnknown,  // The row that held it was deleted or is to be read again.
  };

  Kind kind = Kind::kUnknown;
  uint32_t index = 0;

  bool operator==(const CellOrigin& other) const = default;
};

// The net effect of a batch of changes.
struct Fold {
  bool truncated = false;      // Stored rows go, and so did the changes before the last truncate.
  std::vector<KeyHash> keys;   // Distinct and sorted.
  std::vector<uint32_t> last;  // For each key, the row of its last change.

  // For each column that has absent cells, the origin of each row's cell.
  std::map<int, std::vector<CellOrigin>> origins;
};

Fold FoldByKey(const ChangeBatch& changes, std::span<const int> key);

}  // namespace headwater
