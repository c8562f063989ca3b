#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "codec/avro_binary.h"
#include "codec/avro_schema.h"

namespace headwater::avro {

// One decoded value; of a union, its branch. It points into its schema and the bytes it came from.
// Asking for a type that it does not have is an input error, as the writer chose the schema.
class Datum {
 public:
  // Each value, nested ones too, uses up one of `budget`, and running out is an input error. Some
  // values take no bytes, so the size of the input alone does not bound them.
  static Datum Decode(const Schema& schema, Decoder& in, int64_t& budget);

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  bool Boolean() const;
  int64_t Long() const;            // An int or an enum's index too.
  double Double() const;           // A float too.
  std::string_view Bytes() const;  // A string or a fixed too.

  // An array's items, or a map's keys and values in turn. None for null.
  std::span<const Datum> Items() const;

  // The field of a record that has this "field-id". Null if there is none.
  const Datum& Field(int32_t id) const;

 private:
  template <typename T>
  const T& As(std::string_view wanted) const;

  const Schema* record_ = nullptr;
  std::variant<std::monostate, bool, int64_t, double, std::string_view, std::vector<Datum>> value_;
};

}  // namespace headwater::avro
