#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <utility>

namespace headwater {

[[noreturn]] void ThrowStatus(const arrow::Status& status);

// Turns a failed Arrow call into an Error: transient for I/O and memory, otherwise a bug. Where
// input can cause the failure, look at the status yourself and name the cause.
inline void Ok(const arrow::Status& status) {
  if (!status.ok()) [[unlikely]] {
    ThrowStatus(status);
  }
}

template <typename T>
T Ok(arrow::Result<T> result) {
  Ok(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace headwater
