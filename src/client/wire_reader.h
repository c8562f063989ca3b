#pragma once

#include <bit>
#include <concepts>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"

namespace headwater {

// Between the machine's byte order and `kOrder`, either way.
template <std::endian kOrder, std::integral T>
T InOrder(T value) {
  return std::endian::native == kOrder ? value : std::byteswap(value);
}

template <std::endian kOrder, std::integral T>
void AppendInOrder(std::string& message, T value) {
  value = InOrder<kOrder>(value);
  message.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Takes a message apart from front to back. Reading past its end throws an input error.
template <std::endian kOrder>
class BasicWireReader {
 public:
  // `what` names the message in errors, and must outlive the reader.
  BasicWireReader(std::string_view message, const char* what) : rest_(message), what_(what) {}

  std::string_view Bytes(size_t count) {
    if (count > rest_.size()) Fail();
    const std::string_view bytes(rest_.data(), count);
    rest_.remove_prefix(count);
    return bytes;
  }

  template <std::integral T>
  T Read() {
    T value;
    std::memcpy(&value, Bytes(sizeof value).data(), sizeof value);
    return InOrder<kOrder>(value);
  }

  // Text that a zero byte ends.
  std::string_view String() {
    const std::string_view text = Bytes(rest_.find('\0'));
    rest_.remove_prefix(1);
    return text;
  }

  std::string_view rest() const { return rest_; }

  void ExpectEnd() const {
    if (!rest_.empty()) Fail();
  }

  [[noreturn, gnu::cold, gnu::noinline]] void Fail() const {
    throw Error(ErrorKind::kInput, std::string(what_) + " is malformed");
  }

 private:
  std::string_view rest_;
  const char* what_;
};

}  // namespace headwater
