#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/change_batch.h"
#include "table/row_marks.h"

namespace headwater {

// A value of `_shard`, or nothing for all the rows of a table.
using ShardScope = std::optional<std::string>;

// That of a change. Nothing if the changes have no `_shard`.
ShardScope ShardOf(const ChangeBatch& changes, int64_t row);

// Finds the rows of a shard. It reads each file's `_shard` once, however many shards are asked for.
class ShardRows {
 public:
  // The arguments must outlive it.
  ShardRows(const iceberg::Table& table, const FileSet& files) : table_(table), files_(files) {}

  // The live ones.
  RowSet Of(const ShardScope& shard);

 private:
  using ByShard = std::map<std::string, roaring::Roaring, std::less<>>;

  ByShard Read(const FileSet::File& file) const;

  const iceberg::Table& table_;
  const FileSet& files_;
  std::map<FileNumber, ByShard> known_;
};

}  // namespace headwater
