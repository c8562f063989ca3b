#include "derive/batch_store.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>

#include "base/arrow_status.h"
#include "base/scratch_file.h"
#include "base/units.h"
#include "model/columns.h"

namespace headwater {

BatchStore::BatchStore(const NextBatch& next, const std::filesystem::path& folder,
                       int64_t max_bytes)
    : max_bytes_(max_bytes) {
  arrow::RecordBatchVector pending;
  while (auto rows = next()) {
    while (rows->num_rows() > 0) {
      const int64_t taken =
          pending.emplace_back(rows->Slice(0, kBatchRows - size_ % kBatchRows))->num_rows();
      rows = rows->Slice(taken);
      size_ += taken;
      if (size_ % kBatchRows == 0) Add(Concatenate(std::exchange(pending, {})), folder);
    }
  }
  if (!pending.empty()) Add(Concatenate(pending), folder);
  if (file_) Map();
  for (const auto& batch : batches_) {
    columns_.resize(batch->num_columns());
    for (size_t at = 0; at < columns_.size(); ++at)
      columns_[at].emplace_back(*batch->column_data()[at]);
  }
}

void BatchStore::Add(const std::shared_ptr<arrow::RecordBatch>& rows,
                     const std::filesystem::path& folder) {
  bytes_ += BytesOf(*rows);
  if (batches_.empty() || bytes_ <= max_bytes_ / 4) {
    batches_.push_back(rows);
    return;
  }
  if (!file_) file_ = Ok(arrow::io::FileOutputStream::Open(OpenScratchFile(folder)));
  if (!arrow::ipc::SerializeRecordBatch(*rows, {}, file_.get()).ok())
    throw Error(ErrorKind::kTransient, "cannot write in " + folder.string(),
                "See that cache_dir has space.");
}

void BatchStore::Map() {
  const size_t size = mapped_bytes_ = Ok(file_->Tell());
  void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, file_->file_descriptor(), 0);
  if (start == MAP_FAILED) throw Error::FromErrno("cannot map a scratch file", errno);
  mapping_ = {start, [size](void* mapped) { munmap(mapped, size); }};
  arrow::io::BufferReader reader(
      std::make_shared<arrow::Buffer>(static_cast<const uint8_t*>(start), size));
  const arrow::ipc::DictionaryMemo no_dictionaries;
  while (std::ssize(batches_) * kBatchRows < size_)
    batches_.push_back(
        Ok(arrow::ipc::ReadRecordBatch(batches_.front()->schema(), &no_dictionaries, {}, &reader)));
}

std::shared_ptr<arrow::Array> BatchStore::Take(int column, std::span<const int64_t> rows) const {
  const auto& type = batches_.front()->schema()->field(column)->type();
  if (const int width = type->byte_width(); width > 0) {
    const std::shared_ptr<arrow::Buffer> values =
        Ok(arrow::AllocateBuffer(width * std::ssize(rows)));
    uint8_t* next = values->mutable_data();
    const auto copy = [&](int64_t row) {
      if (row < 0) return false;
      const Cell cell = At(row, column);
      std::memcpy(std::exchange(next, next + width),
                  cell.column.buffers[1].data + (cell.column.offset + cell.row) * width, width);
      return !cell.is_null();
    };
    if (std::ranges::all_of(rows, copy))
      return arrow::MakeArray(arrow::ArrayData::Make(type, std::ssize(rows), {nullptr, values}, 0));
  }
  const auto cells = Ok(arrow::MakeBuilder(type));
  for (const int64_t row : rows) {
    const Cell cell = At(std::max<int64_t>(row, 0), column);
    Ok(row < 0 ? cells->AppendNull() : cells->AppendArraySlice(cell.column, cell.row, 1));
  }
  return Ok(cells->Finish());
}

void BatchStore::Trim() {
  constexpr int64_t kBytesPerFault = 64 * kKiB;  // Linux maps the pages around one too.
  rusage usage{};
  if (!mapping_ || getrusage(RUSAGE_SELF, &usage) != 0) return;
  const int64_t faults = usage.ru_minflt + usage.ru_majflt;
  if ((faults - faults_at_trim_) * kBytesPerFault < max_bytes_) return;
  madvise(mapping_.get(), mapped_bytes_, MADV_DONTNEED);
  faults_at_trim_ = faults;
}

}  // namespace headwater
