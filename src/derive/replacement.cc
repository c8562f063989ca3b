#include "derive/replacement.h"

#include <arrow/api.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"
#include "model/columns.h"

namespace headwater {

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
    RowPile stored(output_.reader(), found -= old_, columns.fields);
    for (const KeyHash& row : wholes) {
      if (const std::optional<RowLocation> place = stored.Take(row)) {
        old_.Add(*place);
      } else {
        ++not_stored_[row];
      }
    }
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

// Whether the row cancels one that was to go.
bool Replacement::IsThere(const KeyHash& row) {
  if (const auto lacking = not_stored_.find(row); lacking != not_stored_.end()) {
    if (--lacking->second == 0) not_stored_.erase(lacking);
    return true;
  }
  const std::optional<RowLocation> place = pile_.value().Take(row);
  if (!place || !output_.writer().files().IsLive(*place)) return false;
  old_.Remove(*place);
  return true;
}

void Replacement::Add(const std::shared_ptr<arrow::RecordBatch>& rows) {
  if (!pile_) {
    pile_ = old_.size() > spec_.max_hashed_rows()
                ? RowPile()
                : RowPile(output_.reader(), old_, output_.columns().fields);
  }
  auto unknown = rows;
  if (!pile_->empty() || !not_stored_.empty()) {
    std::vector<uint32_t> kept;
    for (const auto& [row, hash] :
         std::views::enumerate(HashLeadingKey(*rows, rows->num_columns()))) {
      if (!IsThere(hash)) kept.push_back(row);
    }
    unknown = Take(rows, kept);
  }
  if (unknown->num_rows() == 0) return;
  added_bytes_ += BytesOf(*added_.emplace_back(unknown));
  if (added_bytes_ >= spec_.writer.files.max_bytes / 2) Flush();
}

void Replacement::Flush() {
  if (added_.empty()) return;
  const auto rows = Concatenate(std::exchange(added_, {}));
  added_bytes_ = 0;
  if (const Schema& columns = output_.columns(); !columns.key.empty()) {
    CheckKeysAreSet(columns, *rows);
    const std::vector<KeyHash> hashes = HashKeys(*rows, columns.key);
    const std::vector<uint32_t> order = SortByHash(hashes);
    const auto sorted = order | std::views::transform([&](uint32_t row) { return hashes[row]; }) |
                        std::ranges::to<std::vector>();
    const auto stored = output_.writer().staging().index().Find(sorted);
    for (size_t at = 0; at < sorted.size(); ++at) {
      const std::optional<RowLocation>& place = stored[at];
      if ((at > 0 && sorted[at] == sorted[at - 1]) || (place && !old_.Contains(*place)))
        throw BadKey(columns, *Ok(rows->SelectColumns(columns.key))->Slice(order[at], 1));
      if (place) old_.Remove(*place);
    }
  }
  output_.writer().Stage(ChangeBatch::Upserts(rows));
}

bool Replacement::Finish() {
  if (!not_stored_.empty()) return false;
  Flush();
  output_.writer().staging().DeleteAt(old_);
  return true;
}

}  // namespace headwater
