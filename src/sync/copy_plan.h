#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/source_reader.h"

namespace headwater {

// What is left of a table's copy.
struct CopyPlan {
  int64_t number = 0;      // Rises when the copy starts over, which voids reads for earlier plans.
  bool refreshes = false;  // The table has rows of the shard, which may be wrong or gone.
  bool outdated = false;   // Rows have changed unlogged since it began, so another must follow.
  int64_t total_bytes = 0;
  std::optional<std::vector<CopyRange>> remaining;  // Nothing until the source has been asked.

  void Start(std::vector<CopyRange> ranges);
  void StartOver() { *this = {.number = number + 1, .refreshes = refreshes, .outdated = outdated}; }
  void Refresh() { *this = {.number = number + 1, .refreshes = true}; }

  // Of a keyed range, `range` has the `keys` of what is left, if anything is.
  void MarkCopied(const CopyRange& range);

  // The first stretch of about `bytes` that is neither copied nor among `taken`. A keyed range
  // comes whole.
  std::optional<CopyRange> Next(std::span<const CopyRange> taken, int64_t bytes) const;

  bool done() const { return remaining && remaining->empty(); }
  bool is_final() const { return done() && !outdated; }
  double fraction() const;
};

}  // namespace headwater
