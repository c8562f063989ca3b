#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/schema.h"

namespace headwater::mysql {

// How a value is stored, by the codes of the binlog.
enum class FieldType : uint8_t {
  kTiny = 1,
  kShort = 2,
  kLong = 3,
  kFloat = 4,
  kDouble = 5,
  kOldTimestamp = 7,
  kLongLong = 8,
  kInt24 = 9,
  kDate = 10,
  kOldTime = 11,
  kOldDatetime = 12,
  kYear = 13,
  kVarchar = 15,
  kBit = 16,
  kTimestamp = 17,
  kDatetime = 18,
  kTime = 19,
  kVector = 242,
  kJson = 245,
  kDecimal = 246,
  kEnum = 247,
  kSet = 248,
  kBlob = 252,
  kChar = 254,
  kGeometry = 255,
};

// Types whose values are read alike.
enum class Family {
  kInteger,
  kYear,
  kBit,
  kFloat,
  kDouble,
  kDecimal,
  kDate,
  kDatetime,
  kTimestamp,
  kTime,
  kText,
  kBinary,
  kEnum,
  kSet,
  kJson,
  kVector,
};

// A column's type as the catalog has it.
struct ColumnType {
  std::string name;  // Such as "varchar".
  bool is_unsigned = false;
  int64_t size = 0;   // The most bytes of a string, the digits of a number, or the bits of a BIT.
  int64_t scale = 0;  // The digits after the point, of a time too.
  std::string charset;
  std::string collation;
  std::vector<std::string> labels;  // Of an ENUM or a SET.

  bool is_known() const;

  // For a type that is known.
  Family family() const;
  FieldType field() const;

  // The catalog shows a character beyond the BMP as a question mark.
  bool MayMisspell(std::string_view label) const;

  bool operator==(const ColumnType& other) const = default;
};

// The labels in a definition such as "enum('a','b')".
std::vector<std::string> ParseLabels(std::string_view definition);

// `as_text` keeps a date or a time as the text that the server prints.
Type LakeType(const ColumnType& type, bool as_text);

// What to select for a column so that no digit is lost. The result is "the value's text".
std::string SelectSql(const ColumnType& type, const std::string& quoted_name);

// The value of a key's text in SQL, which compares with the column as its index does. Throws an
// input error if it is no value of the type.
std::string LiteralSql(const ColumnType& type, std::string_view text);

}  // namespace headwater::mysql
