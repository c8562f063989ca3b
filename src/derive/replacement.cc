#include "derive/replacement.h"

#include <arrow/api.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"
#include "model/columns.h"

namespace headwater {
namespace {

constexpr int64_t kMinRowsToShare = 10'000;

}  // namespace

void Replacement::RemoveBy(const std::vector<int>& columns, std::span<const KeyHash> hashes) {
  for (const Index::Match& match : output_.Find(columns, hashes)) old_.Add(match.location);
}

void Replacement::Retract(const std::shared_ptr<arrow::RecordBatch>& rows, bool by_key) {
  const Schema& columns = output_.columns();
  const std::vector<KeyHash> wholes = HashLeadingKey(*rows, columns.fields.size());
  std::vector<KeyHash> sought = columns.key.empty() ? wholes : HashKeys(*rows, columns.key);
  SortDistinct(sought);
  const std::vector<Index::Match> matches = output_.Find(IdentityOf(columns), sought);

  if (!columns.key.empty()) {
    RowSet found;
    for (const Index::Match& match : matches) found.Add(match.location);
    if (by_key) return Remove(found);
    RowPile stored(output_.reader(), found -= old_, columns.fields, {});
    for (const auto& [is_stored, row] : std::views::zip(stored.Take(wholes), wholes)) {
      if (!is_stored) ++not_stored_[row];
    }
    old_ |= stored.Taken();
    return;
  }
  for (const KeyHash& row : wholes) ++not_stored_[row];
  for (const auto& [place, key] : matches) {
    const auto lacking = not_stored_.find(sought[key]);
    if (lacking == not_stored_.end() || old_.Contains(place)) continue;
    old_.Add(place);
    if (--lacking->second == 0) not_stored_.erase(lacking);
  }
}

void Replacement::ReadOldRows() {
  if (new_schema_) return;
  const int64_t count = old_.size();
  if (count <= spec_.max_hashed_rows()) {
    pile_ = RowPile(output_.reader(), old_, output_.columns().fields,
                    {.threads = count >= kMinRowsToShare ? spec_.threads : 1});
  }
  compares_ = !pile_.empty() || !not_stored_.empty();
}

bool Replacement::CancelRetracted(const KeyHash& row) {
  const auto lacking = not_stored_.find(row);
  if (lacking == not_stored_.end()) return false;
  if (--lacking->second == 0) not_stored_.erase(lacking);
  return true;
}

// Those that do not cancel a row that was to go.
std::shared_ptr<arrow::RecordBatch> Replacement::Unknown(
    const std::shared_ptr<arrow::RecordBatch>& rows) {
  Prepare();
  if (!compares_) return rows;
  const std::vector<KeyHash> hashes = HashLeadingKey(*rows, rows->num_columns());
  std::vector<uint32_t> others;
  std::vector<KeyHash> sought;
  sought.reserve(hashes.size());
  std::unique_lock lock(mutex_);
  for (uint32_t row = 0; row < hashes.size(); ++row) {
    if (CancelRetracted(hashes[row])) continue;
    others.push_back(row);
    sought.push_back(hashes[row]);
  }
  const std::vector<bool> is_stored = pile_.Take(sought);
  lock.unlock();
  std::vector<uint32_t> unknown;
  for (size_t at = 0; at < others.size(); ++at) {
    if (!is_stored[at]) unknown.push_back(others[at]);
  }
  return unknown.size() == hashes.size() ? rows : Take(rows, unknown);
}

void Replacement::Add(const std::shared_ptr<arrow::RecordBatch>& rows) {
  const auto unknown = Unknown(rows);
  if (unknown->num_rows() == 0) return;
  CheckKeysAreSet(schema(), *unknown);
  const int64_t bytes = BytesOf(*unknown) + kBytesBesideRow * unknown->num_rows();
  arrow::RecordBatchVector full;
  std::unique_lock lock(mutex_);
  if (added_bytes_ + bytes > spec_.writer.files.max_bytes) {
    full.swap(added_);
    added_bytes_ = 0;
  }
  added_.push_back(unknown);
  added_bytes_ += bytes;
  lock.unlock();
  Write(full);
}

void Replacement::Write(const arrow::RecordBatchVector& batches) {
  if (batches.empty()) return;
  FileOptions options = spec_.writer.files;
  options.min_parallel_threads = 2;
  WrittenRows written = WrittenRows::Write(output_.table(), schema(), options, batches,
                                           new_schema_ ? std::span<const int>() : schema().key);
  const std::scoped_lock lock(mutex_);
  output_.writer().staging().Adopt(std::move(written));
}

bool Replacement::Finish() {
  if (!not_stored_.empty()) return false;
  old_ -= std::exchange(pile_, {}).Taken();
  Write(std::exchange(added_, {}));
  Staging& staging = output_.writer().staging();
  staging.DeleteAt(old_);
  if (const std::optional<RowLocation> twin = staging.index().FindTwin(first_file_))
    throw BadKey(schema(), *staging.fetcher().Fetch(KeyFields(schema()), {&*twin, 1}));
  staging.MaintainIndex();
  return true;
}

}  // namespace headwater
