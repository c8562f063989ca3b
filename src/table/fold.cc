#include "table/fold.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"

namespace headwater {
namespace {

using Kind = CellOrigin::Kind;

// `before` says, for each row, where its key's previous version is.
std::vector<CellOrigin> TraceColumn(const std::vector<Op>& ops, std::span<const CellOrigin> before,
                                    std::span<const uint32_t> absent_rows) {
  std::vector<CellOrigin> origins(ops.size());
  for (uint32_t row = 0; row < ops.size(); ++row) {
    if (ops[row] == Op::kUpsert || ops[row] == Op::kRekey) origins[row] = {Kind::kBatch, row};
  }
  for (const uint32_t row : absent_rows) {
    const bool rekeyed = ops[row] == Op::kRekey;
    Assert(!rekeyed || (row > 0 && ops[row - 1] == Op::kDelete), "a rekey follows its delete");
    const CellOrigin base = before[rekeyed ? row - 1 : row];
    origins[row] = base.kind == Kind::kBatch ? origins[base.index] : base;
  }
  return origins;
}

}  // namespace

Fold FoldByKey(const ChangeBatch& changes, std::span<const int> key) {
  const auto reversed = changes.ops | std::views::reverse;
  const uint32_t first = reversed.end() - std::ranges::find(reversed, Op::kTruncate);
  const std::vector<KeyHash> hashes = HashKeys(*changes.rows, key);

  Fold fold{.truncated = first > 0};
  fold.keys.reserve(hashes.size());
  fold.last.reserve(hashes.size());
  std::vector<CellOrigin> before(changes.absent.empty() ? 0 : hashes.size());
  for (const uint32_t row : SortByHash(hashes, first)) {
    CellOrigin previous{Kind::kStored, static_cast<uint32_t>(fold.keys.size())};
    if (!fold.keys.empty() && fold.keys.back() == hashes[row]) {
      previous = {Kind::kBatch, std::exchange(fold.last.back(), row)};
    } else {
      fold.keys.push_back(hashes[row]);
      fold.last.push_back(row);
    }
    if (!before.empty()) before[row] = previous;
  }
  for (const auto& [column, rows] : changes.absent) {
    fold.origins[column] = TraceColumn(changes.ops, before, rows);
  }
  return fold;
}

}  // namespace headwater
