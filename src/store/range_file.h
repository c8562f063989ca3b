#pragma once

#include <arrow/io/interfaces.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace headwater {

// Fills `out` with `length` bytes from `offset`, all of which exist, or throws.
using ReadRangeInto = std::function<void(int64_t offset, int64_t length, void* out)>;

// A file that is read only by ReadAt.
std::shared_ptr<arrow::io::RandomAccessFile> MakeRangeFile(int64_t size, ReadRangeInto read);

}  // namespace headwater
