#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/cell_buffer.h"

// JSON as the server stores it. Whatever is malformed throws an input error.
namespace headwater::mysql {

// One value within a document, whose bytes must outlive it.
class JsonValue {
 public:
  // The server reads an empty document as null.
  static JsonValue Root(std::string_view document);

  bool is_object() const;
  bool is_array() const;

  // Of an object or an array.
  size_t count() const;
  JsonValue At(size_t index) const;
  std::string_view KeyAt(size_t index) const;

  // Appends the text that `select` gives for it.
  void Print(CellBuffer& out) const;

 private:
  class Printer;

  JsonValue(uint8_t type, std::string_view bytes);
  size_t offset_size() const;
  uint64_t OffsetAt(size_t place) const;

  uint8_t type_;
  std::string_view bytes_;  // From its start. Only those of a container end where it does.
};

void PrintJsonString(std::string_view text, CellBuffer& out);

}  // namespace headwater::mysql
