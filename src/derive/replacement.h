#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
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
  // Both must outlive it. With `schema`, which the commit is to give the table, no rows are
  // compared, and keys are not checked against each other.
  Replacement(Output& output, const DerivedSpec& spec, std::optional<Schema> schema = {})
      : output_(output), spec_(spec), new_schema_(std::move(schema)) {}

  // These name the old rows, and come first.
  void Remove(const RowSet& rows) { old_ |= rows; }
  void RemoveBy(const std::vector<int>& columns, std::span<const KeyHash> hashes);

  // One stored row for each of these: the one that equals it, or with `by_key` that has its key.
  void Retract(const std::shared_ptr<arrow::RecordBatch>& rows, bool by_key);

  // Reads the old rows, which the first Add would have to. It may run beside Add.
  void Prepare() { std::call_once(has_read_, &Replacement::ReadOldRows, this); }

  // Several threads may call it at once. Throws an input error for a key that has a null.
  void Add(const std::shared_ptr<arrow::RecordBatch>& rows);

  // False if a retracted row was neither stored nor added again. What is staged is then wrong.
  // Throws an input error if two rows have one key.
  bool Finish();

 private:
  const Schema& schema() const { return new_schema_ ? *new_schema_ : output_.table().schema(); }
  void ReadOldRows();
  bool CancelRetracted(const KeyHash& row);
  std::shared_ptr<arrow::RecordBatch> Unknown(const std::shared_ptr<arrow::RecordBatch>& rows);
  void Write(const arrow::RecordBatchVector& batches);

  Output& output_;
  const DerivedSpec& spec_;
  const std::optional<Schema> new_schema_;
  const FileNumber first_file_ = output_.writer().files().next_number();
  RowSet old_;
  std::once_flag has_read_;
  bool compares_ = false;

  std::mutex mutex_;  // Of what follows, and of the output.
  std::map<KeyHash, int64_t> not_stored_;
  RowPile pile_;
  arrow::RecordBatchVector added_;
  int64_t added_bytes_ = 0;
};

}  // namespace headwater
