#include "table/merge.h"

#include <arrow/api.h>

#include <algorithm>
#include <limits>

#include "base/arrow_status.h"
#include "base/units.h"
#include "model/columns.h"

namespace headwater {
namespace {

using Kind = CellOrigin::Kind;

constexpr int64_t kSliceBytes = 4 * kMiB;
constexpr size_t kFirstSliceRows = 16;
constexpr size_t kMaxSliceRows = 2048;

}  // namespace

Merge::Merge(const ChangeBatch& changes, const Fold& fold,
             const std::vector<std::optional<RowLocation>>& stored, const AwaitedKeys& awaited)
    : changes_(changes), fold_(fold), stored_(stored) {
  for (uint32_t key = 0; key < fold.keys.size(); ++key) Classify(key, awaited);
  std::ranges::sort(patches_, {}, &Patch::base);
}

void Merge::Classify(uint32_t key, const AwaitedKeys& awaited) {
  const uint32_t row = fold_.last[key];
  if (changes_.ops[row] == Op::kDelete) {
    settled_.push_back(key);
    return;
  }
  bool known = changes_.ops[row] != Op::kReread;
  std::optional<RowLocation> base;
  for (const auto& [column, origins] : fold_.origins) {
    const CellOrigin origin = origins[row];
    if (origin.kind == Kind::kBatch) {
      if (origin.index != row && !base) base.emplace();
    } else if (origin.kind == Kind::kStored && stored_[origin.index] &&
               !awaited.contains(fold_.keys[origin.index])) {
      base = stored_[origin.index];
    } else {
      known = false;
    }
  }
  (known ? settled_ : unsettled_).push_back(key);
  if (known && base) patches_.push_back({*base, key});
  if (known && !base) whole_.push_back(key);
}

void Merge::YieldRows(const Schema& schema, RowFetcher& fetcher, const Sink& sink) const {
  if (!whole_.empty()) YieldWholeRows(sink);
  size_t slice_rows = kFirstSliceRows;
  for (std::span rest(patches_); !rest.empty();) {
    std::vector<uint32_t> keys(std::min(slice_rows, rest.size()));
    std::ranges::transform(rest.first(keys.size()), keys.begin(), &Patch::key);
    auto rows = Complete(keys, schema, fetcher);
    if (!rows) {
      slice_rows = std::max<size_t>(1, keys.size() / 8);
      continue;
    }
    rest = rest.subspan(keys.size());
    const size_t fitting = keys.size() * kSliceBytes / (BytesOf(*rows) + 1);
    slice_rows = std::clamp<size_t>(fitting, 1, std::min(4 * slice_rows, kMaxSliceRows));
    sink(std::move(rows), keys);
  }
}

// They keep the order of their changes, which keeps what the source had together.
void Merge::YieldWholeRows(const Sink& sink) const {
  constexpr uint32_t kSuperseded = std::numeric_limits<uint32_t>::max();
  std::vector<uint32_t> keys(changes_.size(), kSuperseded);
  for (const uint32_t key : whole_) keys[fold_.last[key]] = key;
  if (whole_.size() == keys.size()) {
    sink(changes_.rows, keys);
    return;
  }
  std::vector<uint32_t> rows;
  rows.reserve(whole_.size());
  for (uint32_t row = 0; row < keys.size(); ++row) {
    if (keys[row] != kSuperseded) rows.push_back(row);
  }
  std::erase(keys, kSuperseded);
  sink(Take(changes_.rows, rows), keys);
}

std::shared_ptr<arrow::RecordBatch> Merge::Complete(std::span<const uint32_t> keys,
                                                    const Schema& schema,
                                                    RowFetcher& fetcher) const {
  std::vector<uint32_t> rows;
  for (const uint32_t key : keys) rows.push_back(fold_.last[key]);
  arrow::ArrayVector columns = Take(changes_.rows, rows)->columns();

  int64_t room = keys.size() == 1 ? INT64_MAX : 4 * kSliceBytes;
  for (const auto& [column, origins] : fold_.origins) {
    std::vector<uint32_t> in_batch;
    std::vector<RowLocation> in_files;
    for (const uint32_t row : rows) {
      if (origins[row].kind == Kind::kBatch) {
        in_batch.push_back(origins[row].index);
      } else {
        in_files.push_back(*stored_[origins[row].index]);
      }
    }
    const auto sent = Take(changes_.rows->column(column), in_batch);
    const auto stored = fetcher.Fetch({&schema.fields[column], 1}, in_files, room);
    if (!stored) return nullptr;
    room -= BytesOf(*stored);
    const auto fetched = stored->column(0);
    if (in_batch.empty() || in_files.empty()) {
      columns[column] = in_batch.empty() ? fetched : sent;
      continue;
    }
    std::vector<uint32_t> places;
    places.reserve(rows.size());
    uint32_t next_sent = 0;
    uint32_t next_fetched = in_batch.size();
    for (const uint32_t row : rows) {
      places.push_back(origins[row].kind == Kind::kBatch ? next_sent++ : next_fetched++);
    }
    columns[column] = Take(Ok(arrow::Concatenate({sent, fetched})), places);
  }
  return arrow::RecordBatch::Make(changes_.rows->schema(), std::ssize(rows), std::move(columns));
}

}  // namespace headwater
