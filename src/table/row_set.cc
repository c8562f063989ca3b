#include "table/row_set.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace headwater {
namespace {

// Where rows lie closer than this, nearly every page holds several.
constexpr uint64_t kMinGapToFetch = 32;
constexpr size_t kRowsPerFetch = 2048;
constexpr double kMaxSharePerFetch = 1.0 / 8;

}  // namespace

RowSet RowSet::AllOf(const FileSet& files) {
  RowSet all;
  for (const FileNumber number : files.numbers()) {
    if (!files[number].removal_staged) all.Add(number, files[number].LiveRows());
  }
  return all;
}

RowSet RowSet::Missing(const FileSet& files, const FileSet& other) {
  RowSet missing;
  for (const FileNumber number : files.numbers()) {
    const FileSet::File& file = files[number];
    if (file.removal_staged) continue;
    const std::optional<FileNumber> twin = other.Find(file.path);
    missing.Add(number, twin ? other[*twin].deleted - file.deleted : file.LiveRows());
  }
  return missing;
}

void RowSet::Add(FileNumber file, const roaring::Roaring& rows) {
  if (!rows.isEmpty()) files_[file] |= rows;
}

RowSet& RowSet::operator|=(const RowSet& other) {
  for (const auto& [number, rows] : other.files_) files_[number] |= rows;
  return *this;
}

RowSet& RowSet::operator-=(const RowSet& other) {
  for (const auto& [number, rows] : other.files_) {
    const auto file = files_.find(number);
    if (file == files_.end()) continue;
    file->second -= rows;
    if (file->second.isEmpty()) files_.erase(file);
  }
  return *this;
}

bool RowSet::Contains(RowLocation place) const {
  const auto file = files_.find(place.file);
  return file != files_.end() && file->second.contains(place.row);
}

int64_t RowSet::size() const {
  uint64_t count = 0;
  for (const roaring::Roaring& rows : files_ | std::views::values) count += rows.cardinality();
  return static_cast<int64_t>(count);
}

RowSet RowSet::First(int64_t count) const {
  RowSet first;
  for (const auto& [number, rows] : files_) {
    if (count <= 0) break;
    roaring::Roaring& kept = first.files_[number] = rows;
    if (uint32_t end = 0; count <= UINT32_MAX && rows.select(static_cast<uint32_t>(count), &end))
      kept.removeRangeClosed(end, UINT32_MAX);
    count -= static_cast<int64_t>(kept.cardinality());
  }
  return first;
}

RowSet RowSet::Part(size_t part, size_t parts) const {
  RowSet own;
  for (const auto& file : files_ | std::views::drop(part) | std::views::stride(parts))
    own.files_.insert(file);
  return own;
}

// Takes the first file off the set, or the first few if their rows are to be fetched.
NextBatch RowSetReader::ScanFirst(RowSet& rest, std::vector<Field> fields) {
  std::vector<RowLocation> places;
  double share = 0;  // Of one file, which bounds the bytes.
  while (!rest.empty() && places.size() < kRowsPerFetch && share < kMaxSharePerFetch) {
    const auto& [file, rows] = *rest.files().begin();
    if (fields.empty() ||
        std::cmp_greater(rows.cardinality() * kMinGapToFetch, files_[file].row_count)) {
      if (!places.empty()) break;
      NextBatch next = ScanRows(store_, files_[file], fields, rows);
      rest.RemoveFile(file);
      return next;
    }
    for (const uint32_t row : rows) places.push_back({file, row});
    share += static_cast<double>(rows.cardinality()) / static_cast<double>(files_[file].row_count);
    rest.RemoveFile(file);
  }
  return [this, places = std::move(places), fields = std::move(fields),
          at = size_t{0}]() mutable -> std::shared_ptr<arrow::RecordBatch> {
    const auto next = std::span(places).subspan(at, std::min(kRowsPerFetch, places.size() - at));
    at += next.size();
    const std::scoped_lock lock(mutex_);
    return next.empty() ? nullptr : fetcher_.Fetch(fields, next);
  };
}

NextBatch RowSetReader::Scan(RowSet rows, std::vector<Field> fields) {
  return [this, rest = std::move(rows), fields = std::move(fields),
          next = NextBatch()]() mutable -> std::shared_ptr<arrow::RecordBatch> {
    while (true) {
      if (auto batch = next ? next() : nullptr) return batch;
      next = nullptr;
      if (rest.empty()) return nullptr;
      next = ScanFirst(rest, fields);
    }
  };
}

void RowSetReader::Visit(const RowSet& rows, const std::vector<Field>& fields,
                         const Visitor& visit) {
  std::vector<uint32_t> numbers;
  std::vector<RowLocation> places;
  auto next_file = rows.files().begin();
  FileNumber file = 0;
  roaring::api::roaring_uint32_iterator_t rest{};
  const NextBatch next = Scan(rows, fields);
  while (const auto batch = next()) {
    places.clear();
    while (std::ssize(places) < batch->num_rows()) {
      if (!rest.has_value) {
        file = next_file->first;
        roaring_iterator_init(&(next_file++)->second.roaring, &rest);
      }
      numbers.resize(batch->num_rows() - places.size());
      numbers.resize(roaring_uint32_iterator_read(&rest, numbers.data(), numbers.size()));
      for (const uint32_t row : numbers) places.push_back({file, row});
    }
    visit(batch, places);
  }
}

}  // namespace headwater
