#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headwater {

// Names a column for life, whatever it is called. Zero until a table assigns it.
enum class FieldId : int32_t {};

// Iceberg's types. Beside each, its Arrow type in memory where that is not obvious.
enum class TypeKind {
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kDecimal,      // decimal128
  kDate,         // date32
  kTime,         // time64[us]
  kTimestamp,    // timestamp[us]
  kTimestampTz,  // timestamp[us, UTC]
  kString,       // utf8
  kUuid,         // fixed_size_binary(16)
  kBinary,
  kList,  // list<element>
  kStruct,
};

struct Field;

struct Type {
  TypeKind kind = TypeKind::kString;
  int precision = 0;
  int scale = 0;
  std::vector<Field> children;  // A list has one, named "element", and a struct its fields.

  static Type Decimal(int precision, int scale);
  static Type List(Type element);
  static Type Struct(std::vector<Field> fields);

  // Reads what ToString writes: "long", "decimal(10, 2)", "list<string>", "struct<a: int, b:
  // date>". Throws a config error.
  static Type Parse(std::string_view text);
  std::string ToString() const;

  // Whether Iceberg reads files that hold this type as the other. Equal types count.
  bool PromotesTo(const Type& other) const;

  bool is_nested() const { return kind == TypeKind::kList || kind == TypeKind::kStruct; }

  // With no field ids, and nothing required.
  Type Bare() const;

  const Type& element() const;
  bool operator==(const Type& other) const;
};

struct Field {
  std::string name;
  Type type;
  bool required = false;
  FieldId id{};

  bool operator==(const Field& other) const = default;
};

struct Schema {
  std::vector<Field> fields;
  std::vector<int> key;  // Indexes into `fields`, in key order.

  std::optional<int> Find(std::string_view name) const;
  bool IsKey(int column) const;
  bool operator==(const Schema& other) const = default;
};

// The types of columns in memory. Every field is nullable and carries no metadata, so batches
// from a source, a file and a cast can be joined without conversion.
std::shared_ptr<arrow::DataType> ToArrow(const Type& type);
std::shared_ptr<arrow::Schema> ToArrow(const Schema& schema);

}  // namespace headwater
