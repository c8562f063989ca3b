#include "table/feed.h"

#include <arrow/api.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/units.h"
#include "model/columns.h"
#include "table/expiry.h"

namespace headwater {
namespace {

constexpr int64_t kBytesPerKey = 64;
constexpr int64_t kMaxSideBytes = 16 * kMiB;
constexpr size_t kMaxSlice = 32768;

bool SameCells(const arrow::RecordBatch& a, int64_t row_a, const arrow::RecordBatch& b,
               int64_t row_b) {
  const auto options = arrow::EqualOptions::Defaults().nans_equal(true);
  for (int column = 0; column < a.num_columns(); ++column) {
    if (!a.column(column)->RangeEquals(row_a, row_a + 1, row_b, *b.column(column), options)) {
      return false;
    }
  }
  return true;
}

}  // namespace

Feed::Feed(const iceberg::Table& table, const iceberg::Snapshot* from, const iceberg::Snapshot& to,
           int64_t memory_bytes)
    : store_(table.store()),
      schema_(table.schema()),
      matched_(schema_),
      from_(table, from),
      to_(table, &to) {
  if (from != nullptr) {
    for (const FileNumber file : ExpiredFiles(table, from_.files, *from, to))
      from_.files.Remove(file);
  }
  // A column that has been widened since is in the new files under another id.
  if (from != nullptr && schema_.key.empty()) {
    const Schema then = table.SchemaAt(*from);
    std::erase_if(matched_.fields, [&](const Field& field) {
      return !std::ranges::contains(then.fields, field.id, &Field::id);
    });
  }
  from_.own = RowSet::Missing(from_.files, to_.files);
  to_.own = RowSet::Missing(to_.files, from_.files);
  const int64_t rows = from_.own.size() + to_.own.size();
  passes_ = (rows * kBytesPerKey + memory_bytes - 1) / memory_bytes;
}

// Of this pass, by key.
std::vector<Feed::Version> Feed::ReadVersions(const Side& side) const {
  std::vector<Version> versions;
  for (const auto& [number, rows] : side.own.files()) {
    VisitVersions(store_, matched_, side.files[number], rows, [&](const RowVersion& row) {
      if (row.key.Bucket(passes_) == pass_) versions.push_back({row, number});
    });
  }
  std::ranges::sort(versions, {}, &Version::key);
  return versions;
}

void Feed::MatchKeys() {
  changes_.clear();
  next_change_ = 0;
  const std::vector<Version> gone = ReadVersions(from_);
  auto old = gone.begin();
  for (const Version& fresh : ReadVersions(to_)) {
    for (; old != gone.end() && old->key < fresh.key; ++old) changes_.push_back({old->place(), {}});
    if (old == gone.end() || old->key != fresh.key) {
      changes_.push_back({{}, fresh.place()});
      continue;
    }
    if (!old->IsSurely(fresh))
      changes_.push_back({old->place(), fresh.place(), old->written_at == fresh.written_at});
    ++old;
  }
  for (; old != gone.end(); ++old) changes_.push_back({old->place(), {}});
  // Neighbours then share pages.
  std::ranges::sort(changes_, {}, [](const Change& c) { return std::tie(c.after, c.before); });
}

// Nothing if several changes take too much memory.
std::optional<Feed::Batch> Feed::Fetch(std::span<const Change> changes) {
  std::vector<RowLocation> old_places;
  std::vector<RowLocation> new_places;
  for (const Change& change : changes) {
    if (change.before) old_places.push_back(*change.before);
    if (change.after) new_places.push_back(*change.after);
  }
  const int64_t limit = changes.size() == 1 ? INT64_MAX : kMaxSideBytes;
  const auto before = from_.fetcher.Fetch(schema_.fields, old_places, limit);
  const auto after = before ? to_.fetcher.Fetch(schema_.fields, new_places, limit) : nullptr;
  if (!after) return std::nullopt;

  Batch batch;
  std::vector<uint32_t> order;
  uint32_t old_row = 0;
  uint32_t new_row = 0;
  for (const Change& change : changes) {
    if (!change.may_be_a_move || !SameCells(*before, old_row, *after, new_row)) {
      if (change.before) {
        order.push_back(old_row);
        batch.kinds.push_back(change.after ? Kind::kUpdateBefore : Kind::kDelete);
      }
      if (change.after) {
        order.push_back(old_places.size() + new_row);
        batch.kinds.push_back(change.before ? Kind::kUpdateAfter : Kind::kInsert);
      }
    }
    old_row += change.before ? 1 : 0;
    new_row += change.after ? 1 : 0;
  }
  batch.rows = Take(Concatenate({before, after}), order);
  return batch;
}

std::optional<Feed::Batch> Feed::Next() {
  while (next_change_ < changes_.size() || pass_ < passes_) {
    if (next_change_ == changes_.size()) {
      MatchKeys();
      ++pass_;
      continue;
    }
    const size_t count = std::min(slice_, changes_.size() - next_change_);
    std::optional<Batch> batch = Fetch(std::span(changes_).subspan(next_change_, count));
    if (!batch) {
      slice_ = std::max<size_t>(1, count / 8);
      continue;
    }
    next_change_ += count;
    if (BytesOf(*batch->rows) < kMaxSideBytes / 4) slice_ = std::min(2 * slice_, kMaxSlice);
    if (!batch->kinds.empty()) return batch;
  }
  return std::nullopt;
}

}  // namespace headwater
