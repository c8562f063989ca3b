#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "client/wire_reader.h"

namespace headwater::mysql {

template <std::integral T>
void AppendInteger(std::string& message, T value) {
  AppendInOrder<std::endian::little>(message, value);
}

// Of up to 8 bytes.
inline uint64_t LittleEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t at = bytes.size(); at-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[at]);
  return value;
}

inline uint64_t BigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

class WireReader : public BasicWireReader<std::endian::little> {
 public:
  using BasicWireReader::BasicWireReader;

  uint8_t Byte() { return Read<uint8_t>(); }
  uint64_t Unsigned(size_t bytes) { return LittleEndian(Bytes(bytes)); }

  // The protocol's "length-encoded integer".
  uint64_t Packed() {
    const uint8_t first = Byte();
    if (first < 251) return first;
    if (first == 251 || first == 255) Fail();
    return Unsigned(first == 252 ? 2 : first == 253 ? 3 : 8);
  }

  std::string_view PackedBytes() { return Bytes(Packed()); }
};

}  // namespace headwater::mysql
