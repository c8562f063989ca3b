#pragma once

#include <arrow/buffer.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

namespace headwater {

// One Arrow buffer of a column that is built batch after batch. Between batches it holds no memory:
// it remembers the last batch's size, and reserves that much at the first append.
class CellBuffer {
 public:
  int64_t size() const { return size_; }
  std::string_view view() const { return {data_, static_cast<size_t>(size_)}; }

  template <typename T>
  std::span<const T> As() const {
    return {reinterpret_cast<const T*>(data_), size_ / sizeof(T)};
  }

  // Room for `bytes` past the end, which count once Advance is called. Throws an input error if
  // the buffer would outgrow Arrow's 32-bit offsets.
  char* Reserve(int64_t bytes) {
    if (size_ + bytes >= capacity_) [[unlikely]] {
      Grow(size_ + bytes);
    }
    return data_ + size_;
  }
  void Advance(int64_t bytes) { size_ += bytes; }

  template <typename T>
  void Append(const T& value) {
    std::memcpy(Reserve(sizeof(T)), &value, sizeof(T));
    Advance(sizeof(T));
  }

  void AppendBytes(std::string_view bytes) {
    std::copy_n(bytes.data(), bytes.size(), Reserve(std::ssize(bytes)));
    Advance(std::ssize(bytes));
  }

  void Truncate(int64_t size) { size_ = size; }

  // The bytes so far, in an allocation that is not much larger than they are.
  std::shared_ptr<arrow::Buffer> Finish();

 private:
  void Grow(int64_t needed);

  char* data_ = nullptr;
  int64_t size_ = 0;
  int64_t capacity_ = 0;
  int64_t last_size_ = 0;
  std::shared_ptr<arrow::ResizableBuffer> buffer_;
};

}  // namespace headwater
