#include "api/keys.h"

#include <arrow/api.h>
#include <arrow/json/from_string.h>

#include <algorithm>
#include <charconv>
#include <format>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"

namespace headwater::api {
namespace {

using Scalar = std::shared_ptr<arrow::Scalar>;

std::shared_ptr<arrow::Buffer> ParseHex(std::string_view digits) {
  if (digits.size() % 2 != 0) return nullptr;
  std::string bytes;
  for (; !digits.empty(); digits.remove_prefix(2)) {
    uint8_t byte = 0;
    const std::string_view pair = digits.substr(0, 2);
    if (std::from_chars(pair.begin(), pair.end(), byte, 16).ptr != pair.end()) return nullptr;
    bytes += static_cast<char>(byte);
  }
  return arrow::Buffer::FromString(std::move(bytes));
}

Scalar ParseUuid(const Type& type, std::string text) {
  std::erase(text, '-');
  const auto bytes = ParseHex(text);
  if (!bytes || bytes->size() != 16) return nullptr;
  return std::make_shared<arrow::FixedSizeBinaryScalar>(bytes, ToArrow(type));
}

Scalar ParseBinary(std::string_view text) {
  const auto bytes = text.starts_with("\\x") ? ParseHex(text.substr(2)) : nullptr;
  return bytes ? std::make_shared<arrow::BinaryScalar>(bytes) : nullptr;
}

// Works on the digits, so that no text can overflow.
Scalar ParseDecimal(const Type& type, std::string text) {
  const bool negative = text.starts_with('-');
  if (negative) text.erase(0, 1);
  const size_t point = std::min(text.find('.'), text.size());
  std::string whole = text.substr(0, point);
  std::string fraction = text.substr(std::min(point + 1, text.size()));
  const std::string digits = whole + fraction;
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) return nullptr;
  whole.erase(0, whole.find_first_not_of('0'));
  fraction.erase(fraction.find_last_not_of('0') + 1);
  if (std::ssize(whole) > type.precision - type.scale || std::ssize(fraction) > type.scale) {
    return nullptr;
  }
  fraction.resize(type.scale, '0');
  const arrow::Decimal128 unscaled((negative ? "-0" : "0") + whole + fraction);
  return std::make_shared<arrow::Decimal128Scalar>(unscaled, ToArrow(type));
}

Scalar ParseList(const Type& type, const std::string& text) {
  const auto elements = arrow::json::ArrayFromJSONString(ToArrow(type.element()), text);
  if (!elements.ok()) return nullptr;
  return std::make_shared<arrow::ListScalar>(*elements, ToArrow(type));
}

// Null if the text is not a value of the type.
Scalar ParseValue(const Type& type, const std::string& text) {
  switch (type.kind) {
    case TypeKind::kUuid:
      return ParseUuid(type, text);
    case TypeKind::kBinary:
      return ParseBinary(text);
    case TypeKind::kDecimal:
      return ParseDecimal(type, text);
    case TypeKind::kList:
      return ParseList(type, text);
    default:
      return arrow::Scalar::Parse(ToArrow(type), text).ValueOr(nullptr);
  }
}

std::string FormOf(const Type& type) {
  switch (type.kind) {
    case TypeKind::kBoolean:
      return "true or false";
    case TypeKind::kInt:
      return "a whole number of 32 bits, such as 42";
    case TypeKind::kLong:
      return "a whole number of 64 bits, such as 42";
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return "a number, such as 1.5";
    case TypeKind::kDecimal:
      return std::format("a number with at most {} digits before the point and {} after it",
                         type.precision - type.scale, type.scale);
    case TypeKind::kDate:
      return "a date, such as 2026-01-31";
    case TypeKind::kTime:
      return "a time, such as 08:30:00.25";
    case TypeKind::kTimestamp:
      return "a date and time, such as 2026-01-31T08:30:00.25";
    case TypeKind::kTimestampTz:
      return "a date, time and zone, such as 2026-01-31T08:30:00.25Z or 2026-01-31T09:30:00+01";
    case TypeKind::kString:
      return "text";
    case TypeKind::kUuid:
      return "32 hex digits, such as 0b9f6c1e-52d4-4a7b-9c3e-7f1a2d8e4b60";
    case TypeKind::kBinary:
      return "\\x and hex digits, such as '\\x00ff'";
    case TypeKind::kList:
      return "a JSON list, such as '[1, 2]'";
    case TypeKind::kStruct:
      return "a struct, which cannot be looked up";
  }
  std::unreachable();
}

}  // namespace

std::shared_ptr<arrow::RecordBatch> ParseKeys(const Schema& schema,
                                              std::span<const std::string> values) {
  Schema key;
  std::string names;
  for (const int column : schema.key) {
    key.fields.push_back(schema.fields[column]);
    names += (names.empty() ? "" : ", ") + schema.fields[column].name;
  }
  const size_t width = key.fields.size();
  if (width == 0) {
    throw Error(ErrorKind::kConfig, "the table has no key", "Read it with: headwater query");
  }
  if (values.empty() || values.size() % width != 0) {
    throw Error(ErrorKind::kConfig,
                std::format("the key has {} column{} ({}), but {} value{} given", width,
                            width == 1 ? "" : "s", names, values.size(),
                            values.size() == 1 ? " was" : "s were"),
                "Give one argument for each column of each key, in that order.");
  }

  const auto builder =
      Ok(arrow::RecordBatchBuilder::Make(ToArrow(key), arrow::default_memory_pool()));
  for (size_t at = 0; at < values.size(); ++at) {
    const Field& field = key.fields[at % width];
    const Scalar value = ParseValue(field.type, values[at]);
    if (!value) {
      throw Error(ErrorKind::kConfig,
                  std::format("value {} does not fit the key column \"{}\", of type {}", at + 1,
                              field.name, field.type.ToString()),
                  std::format("Write {}.", FormOf(field.type)));
    }
    Ok(builder->GetField(at % width)->AppendScalar(*value));
  }
  return Ok(builder->Flush());
}

}  // namespace headwater::api
