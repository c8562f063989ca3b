#include "derive/input.h"

#include <arrow/record_batch.h>

#include <ranges>
#include <utility>

#include "base/error.h"
#include "derive/row_pile.h"
#include "sql/lake.h"
#include "table/expiry.h"

namespace headwater {

Input::Input(const Version& version, Schema schema, const DerivedSpec& spec, ThreadPool& pool,
             std::stop_token stop)
    : version_(version),
      schema_(std::move(schema)),
      max_hashed_rows_(spec.max_hashed_rows()),
      stop_(std::move(stop)),
      now_(*version.table, version.snapshot),
      before_(*version.table, nullptr),
      reads_now_(version.table->store(), now_),
      reads_before_(version.table->store(), before_),
      indexes_(now_, schema_, spec.cache_folder(), spec.writer.resident_index_bytes, pool) {}

void Input::Advance(const iceberg::Snapshot& from, Version to, const std::set<int>& used) {
  const bool moves = version_.snapshot->id != to.snapshot->id;
  version_ = std::move(to);
  const iceberg::Table& table = *version_.table;
  fresh_ = gone_ = {};
  // The indexes have dropped the rows that were deleted.
  if (moves && now_.MoveTo(table, version_.snapshot).revived_rows)
    throw Error(ErrorKind::kConflict, "conflict: an input's deleted rows are back");
  if (from.id == version_.snapshot->id) return;
  before_.MoveTo(table, &from);
  fresh_ = RowSet::Missing(now_, before_);
  gone_ = RowSet::Missing(before_, now_);
  for (const FileNumber file : ExpiredFiles(table, before_, from, *version_.snapshot))
    gone_.RemoveFile(file);
  if (!fresh_.empty() && !gone_.empty())
    CancelEqualRows(KeyFields({schema_.fields, {used.begin(), used.end()}}));
}

// Each pass takes an equal part of the hashes.
void Input::CancelEqualRows(const std::vector<Field>& fields) {
  RowSet same_before;
  RowSet same_now;
  const size_t passes = 1 + gone_.size() / max_hashed_rows_;
  for (size_t pass = 0; pass < passes; ++pass) {
    RowPile old(reads_before_, gone_, fields, {.part = pass, .parts = passes});
    reads_now_.Visit(fresh_, fields, [&](const auto& rows, std::span<const RowLocation> places) {
      for (const auto& [is_same, place] :
           std::views::zip(old.Take(HashLeadingKey(*rows, fields.size())), places)) {
        if (is_same) same_now.Add(place);
      }
    });
    same_before |= old.Taken();
  }
  gone_ -= same_before;
  fresh_ -= same_now;
}

NextBatch Input::Scan(const RowSet& rows, const RowSet& gone, const std::vector<Field>& fields) {
  return [now = reads_now_.Scan(rows, fields), before = reads_before_.Scan(gone, fields),
          stop = stop_] {
    if (stop.stop_requested())
      throw Error(ErrorKind::kCancelled, "stopped while computing a table");
    auto batch = now();
    return batch ? batch : before();
  };
}

Statement::Rows Input::Read(RowSet rows, Gone gone) {
  return [this, rows = std::move(rows), gone](size_t part, size_t parts,
                                              std::span<const int> columns) {
    return Scan(rows.Part(part, parts), gone == Gone::kToo ? gone_.Part(part, parts) : RowSet(),
                KeyFields({schema_.fields, {columns.begin(), columns.end()}}));
  };
}

void Input::Hash(const Key& key, const RowSet& rows, Gone gone, KeyHasher::Nulls nulls,
                 const std::function<void(std::vector<KeyHash>)>& take) {
  if (rows.empty() && (gone == Gone::kLeftOut || gone_.empty())) return;
  KeyHasher& hasher = HasherOf(key);
  const NextBatch next = Scan(rows, gone == Gone::kToo ? gone_ : RowSet(), hasher.fields());
  while (const auto batch = next()) take(hasher.Hash(batch, nulls));
}

void Input::Find(const Key& key, std::span<const KeyHash> hashes, RowSet& found) {
  if (hashes.empty()) return;
  for (const Index::Match& match : indexes_.IndexOf(*version_.table, key).FindAll(hashes))
    found.Add(match.location);
}

std::vector<RowSet> AllOf(const Inputs& inputs) {
  return inputs | std::views::transform(&Input::all) | std::ranges::to<std::vector>();
}

std::vector<Version> LoadNewest(std::span<const InputSpec> inputs) {
  std::vector<Version> versions;
  for (const InputSpec& input : inputs) {
    std::optional<iceberg::Table> table = iceberg::Table::Load(input.catalog);
    if (!table) throw TableNotCreated(input.name);
    Version& version =
        versions.emplace_back(std::make_shared<const iceberg::Table>(*std::move(table)));
    version.snapshot = version.table->current();
  }
  return versions;
}

}  // namespace headwater
