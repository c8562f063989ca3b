#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "model/change_batch.h"
#include "model/schema.h"
#include "table/awaited_keys.h"
#include "table/file_set.h"
#include "table/fold.h"
#include "table/row_fetcher.h"

namespace headwater {

// Works out what a folded batch does to the stored rows. Keys are indexes into the fold's.
class Merge {
 public:
  // `stored` has the live row of each key. The arguments must outlive the merge.
  Merge(const ChangeBatch& changes, const Fold& fold,
        const std::vector<std::optional<RowLocation>>& stored, const AwaitedKeys& awaited);

  // Keys whose stored row goes, because it is deleted or replaced.
  const std::vector<uint32_t>& settled() const { return settled_; }

  // Keys whose new row cannot be told from the changes and the stored rows.
  const std::vector<uint32_t>& unsettled() const { return unsettled_; }

  // Yields the new rows and the key of each. Stored values may be far larger than the changes that
  // leave them out, so rows that need them come in slices of a few megabytes.
  using Sink = std::function<void(std::shared_ptr<arrow::RecordBatch>, std::span<const uint32_t>)>;
  void YieldRows(const Schema& schema, RowFetcher& fetcher, const Sink& sink) const;

 private:
  struct Patch {
    RowLocation base;  // Only for ordering, so that neighbours share pages.
    uint32_t key;
  };

  void Classify(uint32_t key, const AwaitedKeys& awaited);
  void YieldWholeRows(const Sink& sink) const;

  // Null if several keys take far more than a slice.
  std::shared_ptr<arrow::RecordBatch> Complete(std::span<const uint32_t> keys, const Schema& schema,
                                               RowFetcher& fetcher) const;

  const ChangeBatch& changes_;
  const Fold& fold_;
  const std::vector<std::optional<RowLocation>>& stored_;
  std::vector<uint32_t> settled_;
  std::vector<uint32_t> unsettled_;
  std::vector<uint32_t> whole_;
  std::vector<Patch> patches_;
};

}  // namespace headwater
