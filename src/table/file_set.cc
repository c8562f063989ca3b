#include "table/file_set.h"

#include <limits>
#include <utility>

#include "base/error.h"
#include "iceberg/parquet_reader.h"

namespace headwater {

FileSet::FileSet(const iceberg::Table& table) {
  if (table.current() == nullptr) return;
  sequence_number_ = table.current()->sequence_number;
  for (const iceberg::DataFile& file : table.Files(*table.current())) {
    if (file.content == iceberg::Content::kEqualityDeletes) {
      throw Error(
          ErrorKind::kInput,
          "another engine added equality deletes, which Headwater cannot apply: " + file.path,
          "Have that engine compact the table, so that it holds none.");
    }
    if (file.content == iceberg::Content::kData) {
      Add(file);
    } else {
      delete_files_.insert(file.path);
    }
  }
  for (const std::string& path : delete_files_) ApplyDeleteFile(table, path);
}

void FileSet::ApplyDeleteFile(const iceberg::Table& table, const std::string& path) {
  iceberg::ReadPositionDeletes(table.store(), path,
                               [this](std::string_view data_path, std::span<const int64_t> rows) {
                                 const std::optional<FileNumber> number = Find(data_path);
                                 if (!number) return;
                                 File& file = files_[*number];
                                 roaring::BulkContext context;
                                 for (const int64_t row : rows) {
                                   if (row >= 0 && row < file.row_count)
                                     file.deleted.addBulk(context, row);
                                 }
                               });
}

std::optional<FileNumber> FileSet::Find(std::string_view path) const {
  const auto found = by_path_.find(path);
  if (found == by_path_.end()) return std::nullopt;
  return found->second;
}

int64_t FileSet::live_row_count() const {
  int64_t count = 0;
  for (const File& file : files_) {
    if (file.state == File::State::kLive) count += file.row_count - file.deleted.cardinality();
  }
  return count;
}

FileNumber FileSet::Add(const iceberg::DataFile& file) {
  if (file.record_count > std::numeric_limits<uint32_t>::max()) {
    throw Error(ErrorKind::kInput, file.path + " has more than 4 billion rows",
                "Have the engine that wrote it rewrite it as smaller files.");
  }
  const FileNumber number = files_.size();
  files_.push_back(
      {.path = file.path, .partition = file.partition, .row_count = file.record_count});
  by_path_.emplace(files_.back().path, number);
  return number;
}

void FileSet::Delete(RowLocation location) {
  File& file = files_[location.file];
  Assert(file.deleted.addChecked(location.row), "a row is deleted once");
  if (file.staged_deletes.isEmpty()) with_staged_deletes_.insert(location.file);
  file.staged_deletes.add(location.row);
}

std::set<std::string> FileSet::RemoveAll() {
  std::set<std::string> paths = std::exchange(delete_files_, {});
  for (const auto& [path, number] : std::exchange(by_path_, {})) {
    paths.emplace(path);
    files_[number].state = File::State::kRemovalStaged;
    staged_removals_.push_back(number);
  }
  with_staged_deletes_.clear();
  return paths;
}

void FileSet::MarkCommitted(const iceberg::Table& table,
                            const std::vector<iceberg::DataFile>& added) {
  sequence_number_ = table.current()->sequence_number;
  for (const FileNumber file : std::exchange(with_staged_deletes_, {})) {
    files_[file].staged_deletes = {};
  }
  for (const FileNumber file : std::exchange(staged_removals_, {})) {
    files_[file] = {.state = File::State::kRemoved};
  }
  for (const iceberg::DataFile& file : added) {
    if (file.content == iceberg::Content::kPositionDeletes) delete_files_.insert(file.path);
  }
}

}  // namespace headwater
