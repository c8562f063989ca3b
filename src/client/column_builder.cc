#include "client/column_builder.h"

#include <arrow/api.h>

#include <algorithm>

namespace headwater {

void ColumnBuilder::Truncate(int64_t rows) {
  const auto nulls = null_rows_.As<uint32_t>();
  null_rows_.Truncate((std::ranges::lower_bound(nulls, rows) - nulls.begin()) * sizeof(uint32_t));
}

std::shared_ptr<arrow::ArrayData> ColumnBuilder::FinishNulls() {
  const auto nulls = null_rows_.As<uint32_t>();
  std::shared_ptr<arrow::Buffer> validity;
  if (!nulls.empty()) {
    validity = Ok(arrow::AllocateEmptyBitmap(size()));
    uint8_t* const bits = validity->mutable_data();
    arrow::bit_util::SetBitsTo(bits, 0, size(), true);
    for (const uint32_t row : nulls) arrow::bit_util::ClearBit(bits, row);
  }
  const int64_t null_count = std::ssize(nulls);
  null_rows_ = {};
  return arrow::ArrayData::Make(type_, size(), {std::move(validity)}, null_count);
}

}  // namespace headwater
