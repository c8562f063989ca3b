#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "codec/value.h"

// YTsaurus's format. Text and binary differ only in their scalars, and may be mixed.
namespace headwater::yson {

// What begins a binary scalar.
enum Marker : char { kString = 1, kLong, kDouble, kFalse, kTrue, kUnsigned };

// Reads one value, which a semicolon may follow, in place of what the document held. A string that
// is not UTF-8 is kBytes. A value that has attributes becomes an object of `$attributes` and
// `$value`, as in YTsaurus's own JSON. Throws an input error.
Value& Parse(std::string_view bytes, Document& document);

// The size of the binary scalar that begins `bytes`, which may be more than theirs if it is cut.
size_t ScalarSize(std::string_view bytes);

// Writes scalars. The caller adds what holds them: [a;b], {key=value;}, and # for null.
class Writer {
 public:
  explicit Writer(bool binary) : binary_(binary) {}

  void String(std::string_view value);
  void Long(int64_t value);
  void Unsigned(uint64_t value);
  void Double(double value);
  void Boolean(bool value);
  void Mark(std::string_view marks) { bytes_ += marks; }

  std::string Take();

 private:
  void Varint(Marker marker, uint64_t value);

  bool binary_;
  std::string bytes_;
};

}  // namespace headwater::yson
