#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace headwater {

// Registers Arrow's compute functions. Call it before using one; later calls cost nothing.
void UseArrowCompute();

// The given rows, in the given order.
std::shared_ptr<arrow::Array> Take(const std::shared_ptr<arrow::Array>& column,
                                   std::span<const uint32_t> rows);
std::shared_ptr<arrow::RecordBatch> Take(const std::shared_ptr<arrow::RecordBatch>& batch,
                                         std::span<const uint32_t> rows);

// Joins one or more batches of the same schema. A single batch is not copied.
std::shared_ptr<arrow::RecordBatch> Concatenate(const arrow::RecordBatchVector& batches);

// The bytes that the batch's rows take, leaving out the rest of any buffer it is a slice of.
int64_t BytesOf(const arrow::RecordBatch& batch);

// The value at `row` of a column of fixed-width, string or binary values, as it lies in memory.
std::string_view CellBytes(const arrow::ArrayData& column, int64_t row);

}  // namespace headwater
