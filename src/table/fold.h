#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "table/aligned_batch.h"
#include "table/key_hash.h"

namespace headwater {

// What a writer means by the cells that its changes leave out.
enum class Intent {
  kFollow,         // They stay. If the row is missing, its source is to be asked for it, or under
                   // `order_by` they are null.
  kReplace,        // They are null.
  kPatch,          // They stay, or are null in a new row.
  kPatchExisting,  // They stay, and a change whose row is missing is passed over.
};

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
  enum class Outcome : uint8_t { kRow, kDelete, kReread, kUnchanged };

  // Stands for all the columns that the batch does not name, which share their origins.
  static constexpr int kUnnamed = -1;

  std::vector<KeyHash> keys;  // Distinct and sorted. What follows has an item for each.
  std::vector<Outcome> outcomes;
  std::vector<uint32_t> last;  // The row that has its cells, unless `origins` says otherwise.
  std::map<int, std::vector<CellOrigin>> origins;

  // Only if deletes are marked: where the row is that a delete finds.
  std::vector<CellOrigin> marked_rows;
};

// The last change wins. The batch has no truncate. With `marks_deletes`, a delete keeps the cells
// that it finds.
Fold FoldByKey(const AlignedBatch& batch, std::span<const int> key, Intent intent,
               bool marks_deletes);

}  // namespace headwater
