#include "table/file_set.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "iceberg/deletion_vector.h"
#include "iceberg/parquet_reader.h"

namespace headwater {

roaring::Roaring FileSet::File::LiveRows() const {
  roaring::Roaring live = deleted;
  live.flip(0, row_count);
  return live;
}

FileSet::FileSet(const iceberg::Table& table, const iceberg::Snapshot* snapshot) {
  MoveTo(table, snapshot);
}

FileSet::Difference FileSet::Advance(const iceberg::Table& table) {
  return MoveTo(table, table.current());
}

FileSet::Difference FileSet::MoveTo(const iceberg::Table& table,
                                    const iceberg::Snapshot* snapshot) {
  const auto stored =
      snapshot != nullptr ? table.Files(*snapshot) : std::vector<iceberg::DataFile>();
  sequence_number_ = snapshot != nullptr ? snapshot->sequence_number : 0;

  Difference difference;
  std::unordered_set<std::string> ids;
  for (const iceberg::DataFile& file : stored) {
    if (file.content == iceberg::Content::kEqualityDeletes) {
      throw Error(
          ErrorKind::kInput,
          "another engine added equality deletes, which Headwater cannot apply: " + file.path,
          "Have that engine compact the table, so that it holds none.");
    }
    ids.insert(file.id());
    if (file.content != iceberg::Content::kData || Find(file.path)) continue;
    difference.added.push_back(Add(file));
    files_.at(difference.added.back()).committed = true;
  }
  for (const FileNumber number : numbers()) {
    const File& file = files_.at(number);
    if (file.committed && !ids.contains(file.path)) difference.removed.push_back(Extract(number));
  }

  std::erase_if(delete_files_, [&](const auto& file) { return !ids.contains(file.first); });
  for (const iceberg::DataFile& file : stored) {
    if (file.content == iceberg::Content::kData || delete_files_.contains(file.id())) continue;
    delete_files_.emplace(file.id(), ReadDeleteFile(table, file));
  }
  RecountDeletes(difference);
  return difference;
}

FileSet::DeleteFile FileSet::ReadDeleteFile(const iceberg::Table& table,
                                            const iceberg::DataFile& stored) const {
  DeleteFile deletes{stored.partition, stored.record_count, {}, stored.vector.has_value()};
  if (stored.vector) {
    if (const std::optional<FileNumber> number = Find(stored.vector->data_path)) {
      roaring::Roaring& rows = deletes.rows[*number] = iceberg::ReadVector(*table.store(), stored);
      rows.removeRangeClosed(files_.at(*number).row_count, std::numeric_limits<uint32_t>::max());
    }
    return deletes;
  }
  iceberg::ReadPositionDeletes(table.store(), stored.path,
                               [&](std::string_view data_path, std::span<const int64_t> rows) {
                                 const std::optional<FileNumber> number = Find(data_path);
                                 if (!number) return;
                                 const int64_t row_count = files_.at(*number).row_count;
                                 roaring::Roaring& deleted = deletes.rows[*number];
                                 roaring::BulkContext context;
                                 for (const int64_t row : rows) {
                                   if (row < row_count) deleted.addBulk(context, row);
                                 }
                               });
  return deletes;
}

void FileSet::RecountDeletes(Difference& difference) {
  std::unordered_map<FileNumber, roaring::Roaring> committed;
  for (const DeleteFile& deletes : delete_files_ | std::views::values) {
    for (const auto& [number, rows] : deletes.rows) committed[number] |= rows;
  }
  for (auto& [number, file] : files_) {
    const roaring::Roaring before = file.deleted - file.staged_deletes;
    const roaring::Roaring& now = committed[number];
    if (now == before) continue;
    difference.deleted_rows = true;
    difference.revived_rows |= !before.isSubset(now);
    difference.also_deleted[number] = file.staged_deletes & now;
    file.staged_deletes -= now;
    file.deleted = now | file.staged_deletes;
  }
}

std::vector<FileNumber> FileSet::numbers() const {
  auto all = files_ | std::views::keys | std::ranges::to<std::vector<FileNumber>>();
  std::ranges::sort(all);
  return all;
}

std::optional<FileNumber> FileSet::Find(std::string_view path) const {
  const auto found = by_path_.find(path);
  if (found == by_path_.end()) return std::nullopt;
  return found->second;
}

int64_t FileSet::live_row_count() const {
  int64_t count = 0;
  for (const File& file : files_ | std::views::values) {
    if (!file.removal_staged) count += file.live_rows();
  }
  return count;
}

int64_t FileSet::deleted_row_count() const {
  int64_t count = 0;
  for (const File& file : files_ | std::views::values) count += file.row_count - file.live_rows();
  return count;
}

FileNumber FileSet::Add(const iceberg::DataFile& file) {
  if (file.record_count > std::numeric_limits<uint32_t>::max()) {
    throw Error(ErrorKind::kInput, file.path + " has more than 4 billion rows",
                "Have the engine that wrote it rewrite it as smaller files.");
  }
  const File& added = files_[next_number_] = {file.path, file.partition, file.record_count};
  by_path_.emplace(added.path, next_number_);
  return next_number_++;
}

void FileSet::Delete(RowLocation location) {
  File& file = files_.at(location.file);
  Assert(file.deleted.addChecked(location.row), "a row is deleted once");
  file.staged_deletes.add(location.row);
}

void FileSet::Delete(FileNumber number, const roaring::Roaring& rows) {
  File& file = files_.at(number);
  Assert(!file.deleted.intersect(rows), "a row is deleted once");
  file.deleted |= rows;
  file.staged_deletes |= rows;
}

// In order, since a large table's bitmaps do not fit the processor's cache.
void FileSet::DeleteAll(std::vector<RowLocation> locations) {
  std::ranges::sort(locations, {}, &RowLocation::Rank);
  const auto same_file = [](RowLocation a, RowLocation b) { return a.file == b.file; };
  for (const auto group : locations | std::views::chunk_by(same_file)) {
    roaring::Roaring rows;
    roaring::BulkContext context;
    for (const RowLocation location : group) rows.addBulk(context, location.row);
    Assert(rows.cardinality() == group.size(), "a row is deleted once");
    Delete(group.front().file, rows);
  }
}

FileSet::File FileSet::Extract(FileNumber file) {
  by_path_.erase(files_.at(file).path);
  return std::move(files_.extract(file).mapped());
}

bool FileSet::has_staged() const {
  return std::ranges::any_of(files_ | std::views::values, [](const File& file) {
    return !file.committed || file.removal_staged || !file.staged_deletes.isEmpty();
  });
}

void FileSet::Unstage() {
  for (const FileNumber number : numbers()) {
    File& file = files_.at(number);
    file.deleted -= std::exchange(file.staged_deletes, {});
    file.removal_staged = false;
    if (!file.committed) Extract(number);
  }
}

void FileSet::MarkCommitted(const iceberg::Table& table, DeleteFiles added,
                            const std::set<std::string>& removed) {
  sequence_number_ = table.current()->sequence_number;
  for (const FileNumber number : numbers()) {
    File& file = files_.at(number);
    file.committed = true;
    file.staged_deletes = {};
    if (file.removal_staged) Extract(number);
  }
  for (const std::string& path : removed) delete_files_.erase(path);
  delete_files_.merge(added);
}

}  // namespace headwater
