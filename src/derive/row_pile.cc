#include "derive/row_pile.h"

#include <bit>
#include <mutex>
#include <ranges>

#include "base/parallel.h"

namespace headwater {
namespace {

constexpr size_t kPrefetchDistance = 16;

}  // namespace

RowPile::RowPile(RowSetReader& reader, const RowSet& rows, const std::vector<Field>& fields,
                 const Options& options) {
  if (rows.empty()) return;
  rows_.reserve(rows.size() / options.parts);
  std::mutex mutex;
  OnThreads(options.threads, [&](int thread) {
    reader.Visit(rows.Part(thread, options.threads), fields, [&](const auto& batch, auto places) {
      const std::vector<KeyHash> hashes = HashLeadingKey(*batch, fields.size());
      const std::scoped_lock lock(mutex);
      for (size_t row = 0; row < hashes.size(); ++row) {
        if (hashes[row].Bucket(options.parts) == options.part)
          rows_.push_back({hashes[row], places[row]});
      }
    });
  });
  buckets_.assign(std::bit_ceil(rows_.size()), kNone);
  for (uint32_t row = 0; row < rows_.size(); ++row) {
    if (row + kPrefetchDistance < rows_.size())
      __builtin_prefetch(&FirstOf(rows_[row + kPrefetchDistance].hash));
    rows_[row].next = std::exchange(FirstOf(rows_[row].hash), row);
  }
}

std::vector<bool> RowPile::Take(std::span<const KeyHash> hashes) {
  std::vector<bool> found(hashes.size());
  for (size_t at = 0; at < hashes.size() && !empty(); ++at) {
    if (at + 2 * kPrefetchDistance < hashes.size()) {
      __builtin_prefetch(&FirstOf(hashes[at + 2 * kPrefetchDistance]));
      if (const uint32_t soon = FirstOf(hashes[at + kPrefetchDistance]); soon != kNone)
        __builtin_prefetch(&rows_[soon]);
    }
    uint32_t* link = &FirstOf(hashes[at]);
    while (*link != kNone && rows_[*link].hash != hashes[at]) link = &rows_[*link].next;
    if (*link == kNone) continue;
    found[at] = rows_[*link].is_taken = true;
    *link = rows_[*link].next;
  }
  return found;
}

RowSet RowPile::Taken() const {
  const auto follows = [](const Row& before, const Row& row) {
    return row.is_taken == before.is_taken && row.place.Rank() == before.place.Rank() + 1;
  };
  std::map<FileNumber, roaring::Roaring> files;
  for (const auto run : rows_ | std::views::chunk_by(follows)) {
    const Row& first = run.front();
    if (first.is_taken)
      files[first.place.file].addRangeClosed(first.place.row, run.back().place.row);
  }
  RowSet taken;
  for (const auto& [file, rows] : files) taken.Add(file, rows);
  return taken;
}

}  // namespace headwater
