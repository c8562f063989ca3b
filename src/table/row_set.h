#pragma once

#include <roaring/roaring.hh>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "table/file_scan.h"
#include "table/file_set.h"
#include "table/row_fetcher.h"

namespace headwater {

// Some rows of one FileSet, by their places. It takes about a bit for each.
class RowSet {
 public:
  static RowSet AllOf(const FileSet& files);

  // The live rows of `files` that `other` does not have in the same place.
  static RowSet Missing(const FileSet& files, const FileSet& other);

  void Add(RowLocation place) { files_[place.file].add(place.row); }
  void Add(FileNumber file, const roaring::Roaring& rows);
  void RemoveFile(FileNumber file) { files_.erase(file); }
  RowSet& operator|=(const RowSet& other);
  RowSet& operator-=(const RowSet& other);

  bool Contains(RowLocation place) const;
  bool empty() const { return files_.empty(); }
  int64_t size() const;
  const std::map<FileNumber, roaring::Roaring>& files() const { return files_; }

  // Its first `count` rows.
  RowSet First(int64_t count) const;

  // One of so many parts, which share no file.
  RowSet Part(size_t part, size_t parts) const;

 private:
  std::map<FileNumber, roaring::Roaring> files_;  // None is empty.
};

// Reads sets of rows in the order of their places. It fetches those that lie far apart.
class RowSetReader {
 public:
  // `files` must outlive it, and it must outlive its scans.
  RowSetReader(std::shared_ptr<ObjectStore> store, const FileSet& files)
      : store_(std::move(store)), files_(files), fetcher_(store_, files) {}

  // Batches that are not empty; then null. Scans may run in several threads.
  NextBatch Scan(RowSet rows, std::vector<Field> fields);

  using Visitor =
      std::function<void(const std::shared_ptr<arrow::RecordBatch>&, std::span<const RowLocation>)>;
  void Visit(const RowSet& rows, const std::vector<Field>& fields, const Visitor& visit);

 private:
  NextBatch ScanFirst(RowSet& rest, std::vector<Field> fields);

  std::shared_ptr<ObjectStore> store_;
  const FileSet& files_;
  std::mutex mutex_;
  RowFetcher fetcher_;
};

}  // namespace headwater
