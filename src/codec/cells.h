#pragma once

#include <optional>

#include "codec/growing_column.h"
#include "codec/value.h"

// Which types hold which values.
namespace headwater {

// How a value that has no declaration was written.
struct Spelling {
  bool is_debezium = false;             // Bytes are base64, and a date may be a number of days.
  std::optional<bool> base64_decimals;  // Unset, those that could be either fit nothing.
};

// The type that a column gets from its first value, which is not null. Without its children.
Type InferType(const Value& value, const GrowingColumn::Traits& column);

// Another type of number that holds the values of both, as long as they are not too large. Nothing
// if there is none, or if `column` is one.
std::optional<Type> WiderType(const Type& column, const Type& other);

// Likewise for a value, which may be text that spells a number.
std::optional<Type> WiderType(const Type& column, const Value& value);

// For a value that is not null and a column that is not nested. False if it does not fit. Only a
// fraction rounds, and a time loses what is finer than a microsecond.
bool AppendCell(const Value& value, const Spelling& spelling, GrowingColumn& column);

}  // namespace headwater
