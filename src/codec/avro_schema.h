#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "codec/annotation.h"

namespace headwater::avro {

// As much of a schema as decoding needs.
struct Schema {
  enum class Kind {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kString,
    kFixed,
    kEnum,
    kArray,
    kMap,
    kRecord,
    kUnion,
  };

  struct Child {
    std::shared_ptr<const Schema> type;
    std::optional<int64_t> id;  // The "field-id" of a record's field.
    std::string name;
  };

  // Throws an input error, also for a type that holds itself or is nested absurdly deep.
  static std::shared_ptr<const Schema> Parse(std::string_view json);

  Kind kind = Kind::kNull;
  int64_t size = 0;             // Of a fixed.
  std::vector<Child> children;  // Fields, branches, or the one type of an array's or map's values.
  std::vector<std::string> symbols;  // Of an enum.
  Annotation annotation;
  int height = 0;  // How deep the types in it are nested.
};

}  // namespace headwater::avro
