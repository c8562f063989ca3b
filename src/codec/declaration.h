#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "codec/avro_schema.h"
#include "codec/value.h"
#include "model/schema.h"

namespace headwater {

// What a record's writer says of one of its values.
struct Declaration {
  // How what is stored gives a value of the type.
  enum class Reading : uint8_t {
    kAsItIs,
    kBytes,
    kUnscaled,
    kScaleAndValue,
    kTicks,
    kIsoText,
    kBits
  };

  // These throw an input error. A map, or a union of several types, is declared as a string.
  static Declaration OfConnect(std::string_view json);
  static Declaration OfAvro(const avro::Schema& schema);
  static Declaration OfType(const Type& type);

  // Gives the value, and those in it, their meaning and their `declared`. Throws an input error.
  void Apply(Value& value, Document& document) const;

  // Null if a struct has no such field.
  const Declaration* Find(std::string_view field) const;

  std::string name;     // Of a struct's field.
  std::string meaning;  // See Annotation::name.
  Type type;
  Reading reading = Reading::kAsItIs;
  int64_t unit = 0;  // A decimal's scale, or the ticks in a second.
  std::vector<Declaration> children;
};

// The digits of a big-endian number in two's complement, with `scale` of them after the point.
std::string DecimalText(std::string_view unscaled, int64_t scale);

// Rounds down. Nothing if it is beyond what a timestamp holds, as Debezium's infinity is.
std::optional<int64_t> TicksToMicros(int64_t ticks, int64_t per_second);

}  // namespace headwater
