#pragma once

#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>

namespace headwater::avro {

// Throws the input error for bytes that are not the Avro they should be. The caller knows where
// they came from, and adds that and the remedy.
[[noreturn]] void FailMalformed(std::string_view cause);

// Writes Avro's binary encoding. The caller follows the schema: a record is its fields in order.
class Encoder {
 public:
  void Long(int64_t value);  // An int too.
  void Boolean(bool value) { bytes_ += value ? '\1' : '\0'; }
  void Bytes(std::string_view value);  // A string too.
  void Fixed(std::string_view value) { bytes_ += value; }

  // Starts a union of null and one other type, whose value must follow if this returns true.
  bool Present(bool present) {
    Long(present ? 1 : 0);
    return present;
  }

  // An array or a map. `write` encodes one item, or one key and its value.
  template <typename Range, typename Write>
  void Array(Range&& items, const Write& write) {
    if (const auto count = std::ranges::distance(items); count > 0) Long(count);
    for (const auto& item : items) write(item);
    Long(0);
  }

  const std::string& bytes() const { return bytes_; }
  void Clear() { bytes_.clear(); }

 private:
  std::string bytes_;
};

// Reads what Encoder writes, and never past the end. Views point into the bytes it was given.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  int64_t Long();
  bool Boolean();
  std::string_view Bytes() { return Fixed(Long()); }

  // A float or a double.
  template <typename T>
  double Real() {
    T value;
    Fixed(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string_view Fixed(int64_t size);

  // Calls `read` to decode each item of an array, or each key and value of a map.
  template <typename Read>
  void Array(const Read& read) {
    while (int64_t count = BlockCount()) {
      for (; count > 0; --count) read();
    }
  }

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

 private:
  int64_t BlockCount();

  std::string_view rest_;
};

}  // namespace headwater::avro
