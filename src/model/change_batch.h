#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

namespace headwater {

enum class Op : uint8_t {
  kUpsert,    // Absent cells keep the values that this key had.
  kDelete,    // Only the key's cells count.
  kRekey,     // An upsert whose absent cells come from the row that the change before it deleted.
  kTruncate,  // Deletes every row, or those of its `_shard`. No other cell counts.
  kReread,  // Only the source can tell its absent cells, so a table of rows reads all of it again.
};

inline bool HasRow(Op op) { return op == Op::kUpsert || op == Op::kRekey; }

// Changes to one table, in the order in which they happened.
struct ChangeBatch {
  std::shared_ptr<arrow::RecordBatch> rows;
  std::vector<Op> ops;

  // For each column that has absent cells, their rows in ascending order. An absent cell was not
  // sent; it is null in `rows`. kDelete and kTruncate have none, nor has the key.
  std::map<int, std::vector<uint32_t>> absent;

  // What the source needs to read a row again, in its own encoding. It is set for each row that has
  // an absent cell or is kReread, and null for others. The array is null if no row needs it.
  std::shared_ptr<arrow::BinaryArray> source_keys;

  // Whole rows, all kUpsert.
  static ChangeBatch Upserts(std::shared_ptr<arrow::RecordBatch> rows);

  // Joins one or more batches of the same schema.
  static ChangeBatch Concatenate(std::span<const ChangeBatch> batches);

  // Rows [begin, end), sharing this batch's memory.
  ChangeBatch Slice(int64_t begin, int64_t end) const;

  // The given rows, which must ascend.
  ChangeBatch Select(std::span<const uint32_t> selected) const;

  int64_t size() const { return std::ssize(ops); }
  int64_t bytes() const;
};

}  // namespace headwater
