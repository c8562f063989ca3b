#pragma once

#include <roaring/roaring.hh>

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "iceberg/table.h"

namespace headwater {

// Numbers a data file within one FileSet, from zero. Numbers are never reused.
using FileNumber = uint32_t;

struct RowLocation {
  FileNumber file = 0;
  uint32_t row = 0;

  // In the same order as locations, and quicker to sort by.
  uint64_t Rank() const { return uint64_t{file} << 32 | row; }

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
    bool committed = false;
    bool removal_staged = false;

    int64_t live_rows() const { return row_count - static_cast<int64_t>(deleted.cardinality()); }
    roaring::Roaring LiveRows() const;
  };

  struct DeleteFile {
    iceberg::Partition partition;
    int64_t row_count = 0;  // With the rows of data files that are gone.
    std::map<FileNumber, roaring::Roaring> rows;
    bool is_vector = false;
  };

  // By id.
  using DeleteFiles = std::map<std::string, DeleteFile>;

  // What other writers did.
  struct Difference {
    std::vector<FileNumber> added;
    std::vector<File> removed;
    std::map<FileNumber, roaring::Roaring> also_deleted;  // Rows whose deletion was staged.
    bool deleted_rows = false;
    bool revived_rows = false;

    bool empty() const { return added.empty() && removed.empty() && !deleted_rows; }
  };

  // Reads the manifests and delete files of a snapshot of the table, or of none.
  FileSet(const iceberg::Table& table, const iceberg::Snapshot* snapshot);
  FileSet(const FileSet&) = delete;
  FileSet& operator=(const FileSet&) = delete;

  // Moves the committed state on to the table's current snapshot, and keeps what is staged.
  Difference Advance(const iceberg::Table& table);

  // Likewise to any snapshot, or to none.
  Difference MoveTo(const iceberg::Table& table, const iceberg::Snapshot* snapshot);

  FileNumber next_number() const { return next_number_; }
  std::vector<FileNumber> numbers() const;  // Ascending.
  bool Contains(FileNumber file) const { return files_.contains(file); }
  const File& operator[](FileNumber file) const { return files_.at(file); }
  std::optional<FileNumber> Find(std::string_view path) const;
  const DeleteFiles& delete_files() const { return delete_files_; }
  int64_t live_row_count() const;
  int64_t deleted_row_count() const;

  // Of the snapshot that the committed state belongs to. Zero before the first.
  int64_t sequence_number() const { return sequence_number_; }

  bool IsLive(RowLocation location) const {
    const auto found = files_.find(location.file);
    return found != files_.end() && !found->second.removal_staged &&
           !found->second.deleted.contains(location.row);
  }

  // These stage a change.
  FileNumber Add(const iceberg::DataFile& file);
  void Delete(RowLocation location);
  void Delete(FileNumber number, const roaring::Roaring& rows);
  void DeleteAll(std::vector<RowLocation> locations);
  void Remove(FileNumber file) { files_.at(file).removal_staged = true; }

  bool has_staged() const;

  // Abandons what is staged.
  void Unstage();

  // All that was staged is now in the table's current snapshot, with these changes to delete files.
  void MarkCommitted(const iceberg::Table& table, DeleteFiles added,
                     const std::set<std::string>& removed);

 private:
  DeleteFile ReadDeleteFile(const iceberg::Table& table, const iceberg::DataFile& stored) const;
  void RecountDeletes(Difference& difference);
  File Extract(FileNumber file);

  std::unordered_map<FileNumber, File> files_;
  std::unordered_map<std::string_view, FileNumber> by_path_;
  DeleteFiles delete_files_;
  FileNumber next_number_ = 0;
  int64_t sequence_number_ = 0;
};

}  // namespace headwater
