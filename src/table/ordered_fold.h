#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "table/cell_orders.h"
#include "table/definition.h"
#include "table/fold.h"
#include "table/merge.h"
#include "table/row_fetcher.h"
#include "table/tombstones.h"

namespace headwater {

// A cell of a column that can order changes.
std::optional<int64_t> OrderAt(const arrow::ArrayData& column, int64_t row);

// Folds changes under `order_by`: each cell keeps the change of the highest order, and of equals
// the last. So neither the order of arrival nor the bounds of batches change the result.
class OrderedFold {
 public:
  // The batch has only upserts and deletes. One whose order is null ties with the latest of its
  // key, and so wins. All must outlive the fold.
  OrderedFold(AlignedBatch& batch, const Schema& schema, const TableRules& rules, Intent intent);

  const std::vector<KeyHash>& keys() const { return keys_; }

  // Weighs the changes against what is stored for each key. Fills the batch's `_order`, and has
  // `tombstones` remember the deletes that win.
  Fold Finish(std::span<const StoredRow> stored, RowFetcher& fetcher, Tombstones& tombstones);

 private:
  struct Row;

  std::vector<CellOrders> ReadOrders(std::span<const StoredRow> stored, RowFetcher& fetcher,
                                     const Tombstones& tombstones) const;
  void Apply(uint32_t change, Row& row);
  void FillOrders();
  void SetOrigins(uint32_t key, const Row& row, Fold& fold) const;

  AlignedBatch& batch_;
  const Schema& schema_;
  const TableRules& rules_;
  Intent intent_;
  int order_column_;
  std::map<uint32_t, int64_t> lent_orders_;  // To the changes that have none.
  std::vector<int> value_columns_;           // All that a change may set.
  std::vector<KeyHash> keys_;
  std::vector<uint32_t> by_key_;  // The changes, by key and then as they came.
  std::vector<uint32_t> ends_;    // Of each key's among them.
  std::vector<std::vector<int>>
      sent_;  // For each change that is a patch, the columns that it sets.
};

}  // namespace headwater
