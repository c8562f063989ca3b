#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "model/schema.h"
#include "table/file_set.h"
#include "table/fold.h"
#include "table/row_fetcher.h"

namespace headwater {

// What the table has for a key.
struct StoredRow {
  std::optional<RowLocation> place;
  bool marked = false;   // As deleted.
  bool awaited = false;  // Its source's cells are out of date.
};

// Works out what a folded batch does to the stored rows. Keys are indexes into the fold's.
class Merge {
 public:
  // `batch` and `stored` must outlive the merge.
  Merge(const AlignedBatch& batch, Fold fold, std::span<const StoredRow> stored, Intent intent);

  const Fold& fold() const { return fold_; }

  // Keys whose stored row goes, because it is deleted or replaced.
  const std::vector<uint32_t>& settled() const { return settled_; }

  // Keys whose new row cannot be told from the changes and the stored rows.
  const std::vector<uint32_t>& unsettled() const { return unsettled_; }

  // How many keys were passed over for having no row.
  int64_t passed_over() const { return passed_over_; }

  // Yields the new rows and the key of each. Stored values may be far larger than the changes that
  // leave them out, so rows that need them come in slices of a few megabytes.
  using Sink = std::function<void(std::shared_ptr<arrow::RecordBatch>, std::span<const uint32_t>)>;
  void YieldRows(const Schema& schema, RowFetcher& fetcher, const Sink& sink) const;

 private:
  struct Patch {
    RowLocation base;  // Only for ordering, so that neighbours share pages.
    uint32_t key;
  };

  bool LeavesARow(uint32_t key);
  void Resolve(uint32_t key);
  void YieldWholeRows(const Sink& sink) const;

  // Null if several keys take far more than a slice.
  std::shared_ptr<arrow::RecordBatch> Complete(std::span<const uint32_t> keys, const Schema& schema,
                                               RowFetcher& fetcher) const;

  const AlignedBatch& batch_;
  Fold fold_;  // Once resolved, a stored cell exists and an unknown one is null.
  std::span<const StoredRow> stored_;
  Intent intent_;
  std::vector<uint32_t> settled_;
  std::vector<uint32_t> unsettled_;
  std::vector<uint32_t> whole_;
  std::vector<Patch> patches_;
  int64_t passed_over_ = 0;
};

}  // namespace headwater
