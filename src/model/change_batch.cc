#include "model/change_batch.h"

#include <arrow/api.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "model/columns.h"

namespace headwater {
namespace {

std::shared_ptr<arrow::BinaryArray> AsBinary(const std::shared_ptr<arrow::Array>& array) {
  return std::static_pointer_cast<arrow::BinaryArray>(array);
}

}  // namespace

ChangeBatch ChangeBatch::Upserts(std::shared_ptr<arrow::RecordBatch> rows) {
  std::vector<Op> ops(rows->num_rows(), Op::kUpsert);
  return {.rows = std::move(rows), .ops = std::move(ops)};
}

ChangeBatch ChangeBatch::Concatenate(std::span<const ChangeBatch> batches) {
  const bool has_source_keys =
      std::ranges::any_of(batches, [](const auto& batch) { return batch.source_keys != nullptr; });
  ChangeBatch joined;
  arrow::RecordBatchVector rows;
  arrow::ArrayVector source_keys;
  for (const ChangeBatch& batch : batches) {
    for (const auto& [column, absent_rows] : batch.absent) {
      auto& all = joined.absent[column];
      for (const uint32_t row : absent_rows) all.push_back(joined.size() + row);
    }
    joined.ops.insert(joined.ops.end(), batch.ops.begin(), batch.ops.end());
    rows.push_back(batch.rows);
    if (batch.source_keys) {
      source_keys.push_back(batch.source_keys);
    } else if (has_source_keys) {
      source_keys.push_back(Ok(arrow::MakeArrayOfNull(arrow::binary(), batch.size())));
    }
  }
  joined.rows = headwater::Concatenate(rows);
  if (has_source_keys) joined.source_keys = AsBinary(Ok(arrow::Concatenate(source_keys)));
  return joined;
}

ChangeBatch ChangeBatch::Slice(int64_t begin, int64_t end) const {
  ChangeBatch slice{.rows = rows->Slice(begin, end - begin),
                    .ops = {ops.begin() + begin, ops.begin() + end}};
  for (const auto& [column, absent_rows] : absent) {
    for (auto row = std::ranges::lower_bound(absent_rows, begin);
         row != absent_rows.end() && *row < end; ++row) {
      slice.absent[column].push_back(*row - begin);
    }
  }
  if (source_keys) slice.source_keys = AsBinary(source_keys->Slice(begin, end - begin));
  return slice;
}

ChangeBatch ChangeBatch::Select(std::span<const uint32_t> selected) const {
  ChangeBatch part{.rows = Take(rows, selected)};
  part.ops.reserve(selected.size());
  for (const uint32_t row : selected) part.ops.push_back(ops[row]);
  for (const auto& [column, absent_rows] : absent) {
    for (const uint32_t row : absent_rows) {
      const auto found = std::ranges::lower_bound(selected, row);
      if (found != selected.end() && *found == row) {
        part.absent[column].push_back(found - selected.begin());
      }
    }
  }
  if (source_keys) part.source_keys = AsBinary(Take(source_keys, selected));
  return part;
}

int64_t ChangeBatch::bytes() const {
  if (!rows) return 0;
  return BytesOf(*rows) + size() + (source_keys ? source_keys->total_values_length() : 0);
}

}  // namespace headwater
