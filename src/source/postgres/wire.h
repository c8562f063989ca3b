#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/units.h"

namespace headwater::postgres {

// Postgres counts time from here.
constexpr Timestamp kPostgresEpoch = std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);

// One value as the server sent it. The kinds are pgoutput's own letters.
struct Cell {
  enum class Kind : char { kNull = 'n', kUnchanged = 'u', kText = 't', kBinary = 'b' };

  Kind kind = Kind::kNull;
  std::string_view bytes;

  bool has_value() const { return kind == Kind::kText || kind == Kind::kBinary; }
  bool operator==(const Cell& other) const = default;
};

template <std::integral T>
T SwapNetworkOrder(T value) {
  return std::endian::native == std::endian::big ? value : std::byteswap(value);
}

template <std::integral T>
void AppendInteger(std::string& message, T value) {
  value = SwapNetworkOrder(value);
  message.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Takes a message apart from front to back. Reading past its end throws an input error.
class WireReader {
 public:
  // `what` names the message in errors, and must outlive the reader.
  WireReader(std::string_view message, const char* what) : rest_(message), what_(what) {}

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
    return SwapNetworkOrder(value);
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

}  // namespace headwater::postgres
