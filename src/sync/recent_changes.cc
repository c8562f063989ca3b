#include "sync/recent_changes.h"

#include <arrow/api.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arrow_status.h"
#include "model/columns.h"
#include "table/key_hash.h"

namespace headwater {
namespace {

std::vector<bool> FindPatches(const ChangeBatch& changes) {
  std::vector<bool> is_patch(changes.size());
  for (const auto& [column, rows] : changes.absent) {
    for (const uint32_t row : rows) is_patch[row] = changes.ops[row] == Op::kUpsert;
  }
  return is_patch;
}

struct Patch {
  uint32_t target;  // A row of the chunk.
  uint32_t change;  // A row of the later changes.
};

// `patches` has those of each target in the order in which they happened.
void ApplyPatches(ChangeBatch& chunk, const ChangeBatch& later, std::span<const Patch> patches) {
  std::vector<uint32_t> changes;
  for (const Patch& patch : patches) changes.push_back(patch.change);
  const auto both = Concatenate({chunk.rows, Take(later.rows, changes)});

  arrow::ArrayVector columns;
  for (int column = 0; column < both->num_columns(); ++column) {
    const auto absent = later.absent.find(column);
    std::vector<uint32_t> rows(chunk.size());
    std::ranges::iota(rows, 0);
    for (uint32_t i = 0; i < patches.size(); ++i) {
      if (absent == later.absent.end() || !std::ranges::binary_search(absent->second, changes[i])) {
        rows[patches[i].target] = chunk.size() + i;
      }
    }
    columns.push_back(Take(both->column(column), rows));
  }
  chunk.rows = arrow::RecordBatch::Make(both->schema(), chunk.size(), std::move(columns));
}

ChangeBatch BringUpToDate(const ChangeBatch& chunk, const ChangeBatch& later,
                          std::span<const int> key) {
  if (std::ranges::contains(later.ops, Op::kTruncate)) return {};
  const std::vector<bool> is_patch = FindPatches(later);
  const std::vector<KeyHash> later_keys = HashKeys(*later.rows, key);
  const std::vector<uint32_t> by_key = SortByHash(later_keys);

  std::vector<uint32_t> kept;
  std::vector<Patch> patches;
  const std::vector<KeyHash> keys = HashKeys(*chunk.rows, key);
  for (uint32_t row = 0; row < keys.size(); ++row) {
    const auto changes =
        std::ranges::equal_range(by_key, keys[row], {}, [&](uint32_t i) { return later_keys[i]; });
    const bool only_patched = chunk.ops[row] == Op::kUpsert &&
                              std::ranges::all_of(changes, [&](uint32_t i) { return is_patch[i]; });
    if (!changes.empty() && !only_patched) continue;
    for (const uint32_t change : changes) {
      patches.push_back({static_cast<uint32_t>(kept.size()), change});
    }
    kept.push_back(row);
  }
  ChangeBatch current = kept.size() == keys.size() ? chunk : chunk.Select(kept);
  if (!patches.empty()) ApplyPatches(current, later, patches);
  return current;
}

}  // namespace

void RecentChanges::Add(const TableChanges& changes, bool keep_rows) {
  if (changes.batch.size() == 0) return;
  Entry& entry = entries_.emplace_back(changes.transactions);
  if (!keep_rows) return;
  entry.batch = changes.batch;
  entry.lease = budget_.Take(changes.batch.bytes());
  // The oldest are the likeliest to be visible already.
  for (auto oldest = entries_.begin(); budget_.full() && oldest != entries_.end(); ++oldest) {
    oldest->batch.reset();
    oldest->lease.reset();
  }
}

void RecentChanges::ForgetSeenBy(const ReadView& view) {
  std::erase_if(entries_, [&](const Entry& entry) {
    return std::ranges::all_of(entry.transactions,
                               [&](const TransactionMark& mark) { return view.Sees(mark); });
  });
}

size_t RecentChanges::transaction_count() const {
  size_t count = 0;
  for (const Entry& entry : entries_) count += entry.transactions.size();
  return count;
}

std::optional<ChangeBatch> RecentChanges::Reconcile(const Chunk& chunk) const {
  std::vector<ChangeBatch> unseen;
  for (const Entry& entry : entries_) {
    std::vector<uint32_t> rows;
    int64_t begin = 0;
    for (const TransactionMark& mark : entry.transactions) {
      if (!chunk.view->Sees(mark)) {
        for (int64_t row = begin; row < mark.end_row; ++row) rows.push_back(row);
      }
      begin = mark.end_row;
    }
    if (rows.empty()) continue;
    if (!entry.batch) return std::nullopt;
    unseen.push_back(std::ssize(rows) == entry.batch->size() ? *entry.batch
                                                             : entry.batch->Select(rows));
  }
  if (unseen.empty() || chunk.rows.size() == 0) return chunk.rows;
  return BringUpToDate(chunk.rows, ChangeBatch::Concatenate(unseen), key_);
}

}  // namespace headwater
