#pragma once

#include <roaring/roaring.hh>

#include <map>
#include <string>

#include "table/compaction.h"
#include "table/file_set.h"
#include "table/index.h"
#include "table/row_set.h"

namespace headwater {

// Marks on rows, which follow a row when it is moved and go when we replace or delete it.
class RowMarks {
 public:
  // The arguments must outlive it.
  RowMarks(const iceberg::Table& table, const FileSet& files, const Index& index)
      : table_(table), files_(files), index_(index) {}

  void Add(const RowSet& rows);
  bool Contains(RowLocation row) const;
  bool empty() const { return marked_.empty(); }

  // Unmarks these rows, and returns those that had a mark.
  RowSet Take(const RowSet& rows);

  // Marks the new places of a compacted group's rows. Its outputs are numbered from `first_output`.
  void Move(const Compaction::Group& group, FileNumber first_output);

  // Forgets the rows that are not live. Call it before others' commits are taken in, and Follow
  // after: a marked row that is gone by then was moved or patched by them.
  void Prune();
  void Follow();

  // They are stored as CBOR: {"version": 1, "files": [[path, row count, Roaring bitmap], ...]}.
  std::string Serialize() const;

  // False if the marks cannot be had, or a file that they name has been deleted since.
  bool Load(const std::string& bytes);

 private:
  struct Marked {
    FileSet::File file;  // Only its path and row count.
    roaring::Roaring rows;
  };

  roaring::Roaring& RowsOf(FileNumber file);
  roaring::Roaring GoneOf(FileNumber file, const Marked& marked) const;
  void FindAgain(const FileSet::File& file, const roaring::Roaring& rows);

  const iceberg::Table& table_;
  const FileSet& files_;
  const Index& index_;
  std::map<FileNumber, Marked> marked_;
};

}  // namespace headwater
