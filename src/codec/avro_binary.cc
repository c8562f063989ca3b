#include "codec/avro_binary.h"

#include <format>
#include <limits>
#include <utility>

#include "base/error.h"

namespace headwater::avro {

void FailMalformed(std::string_view cause) {
  throw Error(ErrorKind::kInput, std::format("bad Avro: {}", cause));
}

void Encoder::Long(int64_t value) {
  uint64_t zigzag = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
  for (; zigzag >= 0x80; zigzag >>= 7) bytes_ += static_cast<char>(zigzag | 0x80);
  bytes_ += static_cast<char>(zigzag);
}

void Encoder::Bytes(std::string_view value) {
  Long(std::ssize(value));
  Fixed(value);
}

int64_t Decoder::Long() {
  uint64_t zigzag = 0;
  for (int shift = 0;; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(Fixed(1).front());
    if (shift == 63 && byte > 1) FailMalformed("a number has more than 64 bits");
    zigzag |= (byte & 0x7f) << shift;
    if (byte < 0x80) return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
  }
}

bool Decoder::Boolean() {
  const char byte = Fixed(1).front();
  if (byte != 0 && byte != 1) FailMalformed("a boolean is neither 0 nor 1");
  return byte == 1;
}

std::string_view Decoder::Fixed(int64_t size) {
  if (size < 0) FailMalformed("a length is negative");
  if (std::cmp_greater(size, rest_.size())) FailMalformed("it ends inside a value");
  const std::string_view value = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return value;
}

int64_t Decoder::BlockCount() {
  const int64_t count = Long();
  if (count >= 0) return count;
  if (count == std::numeric_limits<int64_t>::min()) FailMalformed("a count is out of range");
  Long();  // A negative count is followed by the block's size, for readers that skip.
  return -count;
}

}  // namespace headwater::avro
