#pragma once

#include <arrow/record_batch.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/arrow_status.h"
#include "base/error.h"
#include "model/change_stream.h"

// Each target defines Decode, which may refuse its input with an input error and in no other way.
namespace headwater {

void Decode(std::string_view input);

inline void Validate(const ChangeBatch& batch) {
  // Arrow's full check would also refuse a decimal that has more digits than its column.
  if (batch.rows) Ok(batch.rows->Validate());
}

inline void Validate(const std::optional<Delivery>& delivery) {
  if (!delivery) return;
  for (const TableChanges& changes : delivery->tables) Validate(changes.batch);
}

}  // namespace headwater
