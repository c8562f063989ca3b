#include "table/review.h"

#include <arrow/api.h>

#include <algorithm>
#include <ranges>

#include "base/arrow_status.h"
#include "model/columns.h"
#include "table/definition.h"
#include "table/file_scan.h"

namespace headwater {
namespace {

// Stored rows are fetched this much at a time, however small the rows that they are compared with.
constexpr int64_t kFetchBytes = 32 * kMiB;

struct Pair {
  RowLocation place;
  uint32_t row = 0;
};

// Clears `same` for each `stored` row whose cell is not that of its pair in `read`.
void CompareColumn(const arrow::Array& read, const arrow::Array& stored,
                   std::span<const Pair> pairs, std::vector<bool>& same) {
  // Equal bits are what counts, so floats go by their bytes.
  const auto options = arrow::EqualOptions::Defaults().nans_equal(true).signed_zeros_equal(false);
  // Rows mostly lie as they were copied, so long stretches compare at once.
  for (size_t begin = 0, end = 0; begin < pairs.size(); begin = end) {
    for (++end; end < pairs.size() && pairs[end].row == pairs[end - 1].row + 1;) ++end;
    if (stored.RangeEquals(begin, end, pairs[begin].row, read, options)) continue;
    for (size_t at = begin; at < end; ++at) {
      if (!stored.RangeEquals(at, at + 1, pairs[at].row, read, options)) same[at] = false;
    }
  }
}

// `fields` are columns of `read`, and then perhaps `_deleted`.
void ComparePairs(const arrow::RecordBatch& read, std::span<const Field> fields,
                  std::span<const Pair> pairs, RowFetcher& fetcher, Review::Findings& findings) {
  const auto places = pairs | std::views::transform(&Pair::place) | std::ranges::to<std::vector>();
  const auto stored = fetcher.Fetch(fields, places, pairs.size() == 1 ? INT64_MAX : kFetchBytes);
  if (!stored) {
    ComparePairs(read, fields, pairs.first(pairs.size() / 2), fetcher, findings);
    ComparePairs(read, fields, pairs.subspan(pairs.size() / 2), fetcher, findings);
    return;
  }
  std::vector<bool> same(pairs.size(), true);
  std::optional<arrow::BooleanArray> deleted;
  for (const auto& [field, cells] : std::views::zip(fields, stored->columns())) {
    if (const auto column = read.GetColumnByName(field.name)) {
      CompareColumn(*column, *cells, pairs, same);
    } else {
      deleted.emplace(cells->data());
    }
  }
  for (size_t at = 0; at < pairs.size(); ++at) {
    if (deleted && (*deleted)[at].value_or(false)) {
      findings.missing.push_back(pairs[at].row);
    } else if (!same[at]) {
      findings.different.push_back(pairs[at].row);
    }
  }
}

void AddDeletedColumn(const iceberg::Table& table, std::vector<Field>& fields) {
  if (!TableRules::Of(table.properties()).marks_deletes) return;
  fields.push_back(table.schema().fields[table.schema().Find(kDeletedColumn).value()]);
}

}  // namespace

Review::Review(const iceberg::Table& table, const FileSet& files, const Index& index,
               RowFetcher& fetcher, AwaitedKeys& awaited)
    : table_(table),
      files_(files),
      index_(index),
      fetcher_(fetcher),
      awaited_(awaited),
      shards_(table, files),
      stale_(table, files, index),
      unchecked_(table, files, index) {}

void Review::ForEachKind(const std::function<void(RowMarks&)>& visit) {
  for (RowMarks* marks : {&stale_, &unchecked_}) {
    if (!marks->empty()) visit(*marks);
  }
}

void Review::Begin(Mark mark, const ShardScope& shard) {
  (mark == Mark::kStale ? stale_ : unchecked_).Add(shards_.Of(shard));
  if (mark != Mark::kStale) return;
  std::erase_if(awaited_, [&](const auto& key) { return !shard || key.second.shard == *shard; });
}

Review::Findings Review::Compare(const ChangeBatch& rows, std::span<const std::string> columns) {
  const Schema& schema = table_.schema();
  const std::vector<KeyHash> hashes = HashKeys(*rows.rows, KeyWithin(schema, *rows.rows));
  std::vector<uint32_t> order = SortByHash(hashes);
  std::erase_if(order, [&](uint32_t row) { return !HasRow(rows.ops[row]); });
  std::vector<KeyHash> keys;
  keys.reserve(order.size());
  for (const uint32_t row : order) keys.push_back(hashes[row]);

  Findings findings;
  std::vector<Pair> pairs;
  for (const auto& [row, place] : std::views::zip(order, index_.Find(keys))) {
    if (awaited_.contains(hashes[row])) {
      findings.awaited.push_back(row);
    } else if (place) {
      pairs.push_back({*place, row});
    } else {
      findings.missing.push_back(row);
    }
  }
  std::ranges::sort(pairs, {}, [](const Pair& pair) { return pair.place.Rank(); });
  RowSet found;
  for (const auto file : pairs | std::views::chunk_by([](const Pair& a, const Pair& b) {
                           return a.place.file == b.place.file;
                         })) {
    roaring::Roaring in_file;
    roaring::BulkContext context;
    for (const Pair& pair : file) in_file.addBulk(context, pair.place.row);
    found.Add(file.front().place.file, in_file);
  }
  ForEachKind([&](RowMarks& marks) { marks.Take(found); });

  std::vector<Field> fields;
  for (const std::string& name : columns) {
    const int column = schema.Find(name).value();
    if (!schema.IsKey(column)) fields.push_back(schema.fields[column]);
  }
  AddDeletedColumn(table_, fields);
  if (!fields.empty() && !pairs.empty())
    ComparePairs(*rows.rows, fields, pairs, fetcher_, findings);
  for (auto* some : {&findings.missing, &findings.different, &findings.awaited})
    std::ranges::sort(*some);
  return findings;
}

void Review::End(Mark mark, const ShardScope& shard, const KeySink& sink) {
  RowMarks& marks = mark == Mark::kStale ? stale_ : unchecked_;
  marks.Prune();
  if (marks.empty()) return;
  Visit(marks.Take(shards_.Of(shard)), [&](const std::shared_ptr<arrow::RecordBatch>& keys) {
    std::vector<uint32_t> settled;
    for (const auto& [row, key] :
         std::views::enumerate(HashLeadingKey(*keys, keys->num_columns()))) {
      if (!awaited_.contains(key)) settled.push_back(row);
    }
    if (!settled.empty()) sink(Take(keys, settled));
  });
}

void Review::Visit(const RowSet& rows, const KeySink& sink) const {
  std::vector<Field> fields = KeyFields(table_.schema());
  const int width = static_cast<int>(fields.size());
  AddDeletedColumn(table_, fields);
  for (const auto& [number, some] : rows.files()) {
    const NextBatch next = ScanRows(table_.store(), files_[number], fields, some);
    while (auto keys = next()) {
      if (keys->num_columns() > width) {
        const arrow::BooleanArray deleted(keys->column_data(width));
        std::vector<uint32_t> kept;
        for (uint32_t row = 0; row < deleted.length(); ++row) {
          if (!deleted[row].value_or(false)) kept.push_back(row);
        }
        keys = Take(Ok(keys->RemoveColumn(width)), kept);
      }
      if (keys->num_rows() > 0) sink(keys);
    }
  }
}

}  // namespace headwater
