#pragma once

#include "derive/batch_store.h"
#include "derive/derived_spec.h"

namespace headwater {

// For each row of Tree::sql, the number of the row that is its parent.
class TreeParents {
 public:
  // In the place of a number: it names no parent, one that no row has, or one that several have.
  static constexpr int64_t kNone = -1;
  static constexpr int64_t kMissing = -2;
  static constexpr int64_t kAmbiguous = -3;

  TreeParents(BatchStore& nodes, const DerivedSpec& spec);

  int64_t Of(int64_t node) const {
    const BatchStore::Cell cell = numbers_.At(node, 0);
    return cell.column.GetValues<int64_t>(1)[cell.row];
  }

  void Trim() { numbers_.Trim(); }

 private:
  BatchStore numbers_;
};

}  // namespace headwater
