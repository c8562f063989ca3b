#pragma once

#include <roaring/roaring.hh>

#include <compare>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "iceberg/table.h"

namespace headwater {

// Numbers a data file within one FileSet. Numbers are never reused.
using FileNumber = uint32_t;

struct RowLocation {
  FileNumber file = 0;
  uint32_t row = 0;

  auto operator<=>(const RowLocation& other) const = default;
};

// The data files of a snapshot and their deleted rows, with the changes staged since.
class FileSet {
 public:
  struct File {
    std::string path;
    iceberg::Partition partition;
    int64_t row_count = 0;
    roaring::Roaring deleted;         // Committed and staged.
    roaring::Roaring staged_deletes;  // The part of `deleted` that is not committed.
    enum class State { kLive, kRemovalStaged, kRemoved } state = State::kLive;
  };

  // Reads the manifests and delete files of the table's current snapshot.
  explicit FileSet(const iceberg::Table& table);

  size_t size() const { return files_.size(); }
  const File& operator[](FileNumber file) const { return files_[file]; }
  std::optional<FileNumber> Find(std::string_view path) const;
  int64_t live_row_count() const;

  // Of the snapshot that the committed state belongs to. Zero before the first.
  int64_t sequence_number() const { return sequence_number_; }

  bool IsLive(RowLocation location) const {
    const File& file = files_[location.file];
    return file.state == File::State::kLive && !file.deleted.contains(location.row);
  }

  FileNumber Add(const iceberg::DataFile& file);
  void Delete(RowLocation location);

  // Stages the removal of every file, and returns the paths of the data and delete files.
  std::set<std::string> RemoveAll();

  // The live files that have staged deletes.
  const std::set<FileNumber>& with_staged_deletes() const { return with_staged_deletes_; }

  // All that was staged is now in the table's current snapshot, which added `added`.
  void MarkCommitted(const iceberg::Table& table, const std::vector<iceberg::DataFile>& added);

 private:
  void ApplyDeleteFile(const iceberg::Table& table, const std::string& path);

  std::deque<File> files_;
  std::unordered_map<std::string_view, FileNumber> by_path_;
  std::set<std::string> delete_files_;
  std::set<FileNumber> with_staged_deletes_;
  std::vector<FileNumber> staged_removals_;
  int64_t sequence_number_ = 0;
};

}  // namespace headwater
