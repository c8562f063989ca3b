#include "model/cell_buffer.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"

namespace headwater {

void CellBuffer::Grow(int64_t needed) {
  constexpr int64_t kLimit = std::numeric_limits<int32_t>::max();
  if (needed >= kLimit) {
    throw Error(ErrorKind::kInput, "values that must be read together take more than 2GiB",
                "Exclude the column.");
  }
  const int64_t wanted =
      std::min(std::max({needed + 1, capacity_ * 2, last_size_ + last_size_ / 8}), kLimit);
  if (buffer_) {
    Ok(buffer_->Resize(wanted));
  } else {
    buffer_ = Ok(arrow::AllocateResizableBuffer(wanted));
  }
  data_ = buffer_->mutable_data_as<char>();
  capacity_ = std::min(buffer_->capacity(), kLimit);
}

std::shared_ptr<arrow::Buffer> CellBuffer::Finish() {
  // Shrinking copies, so a batch about as large as the last keeps its slack.
  if (!buffer_ || capacity_ > size_ + size_ / 4 + 64) {
    std::shared_ptr fitted = Ok(arrow::AllocateResizableBuffer(size_));
    std::copy_n(data_, size_, fitted->mutable_data_as<char>());
    buffer_ = std::move(fitted);
  } else {
    Ok(buffer_->Resize(size_, /*shrink_to_fit=*/false));
  }
  last_size_ = std::exchange(size_, 0);
  capacity_ = 0;
  data_ = nullptr;
  return std::exchange(buffer_, nullptr);
}

}  // namespace headwater
