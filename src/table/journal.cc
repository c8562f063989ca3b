#include "table/journal.h"

#include <arrow/api.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>

#include <numeric>
#include <utility>

#include "base/arrow_status.h"
#include "base/scratch_file.h"

namespace headwater {

void Journal::Add(const ChangeBatch& changes) {
  Spill();
  last_ = changes;
}

void Journal::Spill() {
  if (!last_) return;
  if (!output_) {
    const int file = OpenScratchFile(folder_);
    output_ = Ok(arrow::io::FileOutputStream::Open(file));
    input_ = Ok(arrow::io::ReadableFile::Open(dup(file)));
  }
  const int64_t count = last_->size();
  Spilled spilled;
  arrow::ArrayVector columns = last_->rows->columns();
  columns.push_back(std::make_shared<arrow::UInt8Array>(count, arrow::Buffer::Wrap(last_->ops)));
  columns.push_back(last_->source_keys ? last_->source_keys
                                       : Ok(arrow::MakeArrayOfNull(arrow::binary(), count)));
  for (const auto& [column, rows] : last_->absent) {
    const auto mask = Ok(arrow::AllocateEmptyBitmap(count));
    for (const uint32_t row : rows) arrow::bit_util::SetBit(mask->mutable_data(), row);
    columns.push_back(std::make_shared<arrow::BooleanArray>(count, mask));
    spilled.masked_columns.push_back(column);
  }
  arrow::FieldVector fields = last_->rows->schema()->fields();
  while (fields.size() < columns.size())
    fields.push_back(arrow::field("", columns[fields.size()]->type()));
  spilled.schema = arrow::schema(std::move(fields));
  if (!spilled_.empty() && spilled.schema->Equals(spilled_.back().schema))
    spilled.schema = spilled_.back().schema;

  spilled.range.offset = Ok(output_->Tell());
  Ok(arrow::ipc::SerializeRecordBatch(*arrow::RecordBatch::Make(spilled.schema, count, columns),
                                      arrow::ipc::IpcWriteOptions::Defaults(), output_.get()));
  spilled.range.length = Ok(output_->Tell()) - spilled.range.offset;
  spilled_.push_back(std::move(spilled));
  last_.reset();
}

ChangeBatch Journal::Read(const Spilled& spilled) const {
  arrow::io::BufferReader bytes(Ok(input_->ReadAt(spilled.range.offset, spilled.range.length)));
  const arrow::ipc::DictionaryMemo no_dictionaries;
  const auto stored = Ok(arrow::ipc::ReadRecordBatch(
      spilled.schema, &no_dictionaries, arrow::ipc::IpcReadOptions::Defaults(), &bytes));
  std::vector<int> own(stored->num_columns() - spilled.masked_columns.size() - 2);
  std::ranges::iota(own, 0);
  int next = static_cast<int>(own.size());

  ChangeBatch changes{.rows = Ok(stored->SelectColumns(own))};
  const Op* ops = stored->column_data(next++)->GetValues<Op>(1);
  changes.ops.assign(ops, ops + stored->num_rows());
  changes.source_keys = std::make_shared<arrow::BinaryArray>(stored->column_data(next++));
  for (const int column : spilled.masked_columns) {
    const arrow::BooleanArray mask(stored->column_data(next++));
    std::vector<uint32_t>& rows = changes.absent[column];
    for (uint32_t row = 0; row < mask.length(); ++row) {
      if (mask.Value(row)) rows.push_back(row);
    }
  }
  return changes;
}

void Journal::ForEach(const std::function<void(const ChangeBatch&)>& visit) const {
  for (const Spilled& spilled : spilled_) visit(Read(spilled));
  if (last_) visit(*last_);
}

void Journal::Clear() { *this = Journal(folder_); }

}  // namespace headwater
