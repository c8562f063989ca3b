#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "derive/output.h"
#include "derive/row_pile.h"

namespace headwater {

// Stages new rows in the place of some stored ones. A row that is among both is not written again,
// so it shows in no feed.
class Replacement {
 public:
  // Both must outlive it.
  Replacement(Output& output, const DerivedSpec& spec) : output_(output), spec_(spec) {}

  // These name the old rows, and come first.
  void Remove(const RowSet& rows) { old_ |= rows; }
  void RemoveBy(const std::vector<int>& columns, std::span<const KeyHash> hashes);

  // One stored row for each of these: the one that equals it, or with `by_key` that has its key.
  void Retract(const std::shared_ptr<arrow::RecordBatch>& rows, bool by_key);

  // Throws an input error for a bad key.
  void Add(const std::shared_ptr<arrow::RecordBatch>& rows);

  // False if a retracted row was neither stored nor added again. What is staged is then wrong.
  bool Finish();

 private:
  bool IsThere(const KeyHash& row);
  void Flush();

  Output& output_;
  const DerivedSpec& spec_;
  RowSet old_;
  std::map<KeyHash, int64_t> not_stored_;
  std::optional<RowPile> pile_;
  arrow::RecordBatchVector added_;
  int64_t added_bytes_ = 0;
};

}  // namespace headwater
