#include "iceberg/avro_fields.h"

#include <arrow/util/utf8.h>
#include <nlohmann/json.hpp>

#include <format>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "iceberg/damage.h"
#include "iceberg/value.h"

namespace headwater::iceberg {

Json AvroRecord(std::string_view name, Json fields) {
  return {{"type", "record"}, {"name", name}, {"fields", std::move(fields)}};
}

Json AvroRequired(int32_t id, std::string_view name, Json type) {
  return {{"name", name}, {"type", std::move(type)}, {"field-id", id}};
}

Json AvroOptional(int32_t id, std::string_view name, Json type) {
  Json field = AvroRequired(id, name, Json::array({"null", std::move(type)}));
  field["default"] = nullptr;
  return field;
}

Json AvroList(int32_t element_id, Json element) {
  return {{"type", "array"}, {"items", std::move(element)}, {"element-id", element_id}};
}

Json AvroIntMap(int32_t key_id, int32_t value_id, Json value) {
  const Json pair = AvroRecord(
      std::format("k{}_v{}", key_id, value_id),
      {AvroRequired(key_id, "key", "int"), AvroRequired(value_id, "value", std::move(value))});
  return {{"type", "array"}, {"items", pair}, {"logicalType", "map"}};
}

std::string AvroName(std::string_view name) {
  std::string valid;
  for (const wchar_t c : Ok(arrow::util::UTF8ToWideString(name))) {
    const bool digit = c >= '0' && c <= '9';
    if (digit && valid.empty()) valid += '_';
    if (digit || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_') {
      valid += static_cast<char>(c);
    } else {
      valid += std::format("_x{:X}", static_cast<uint32_t>(c));
    }
  }
  return valid;
}

Json AvroType(const Type& type, FieldId id) {
  switch (type.kind) {
    case TypeKind::kDecimal:
      // A schema may define each name only once.
      return {
          {"type", "fixed"},          {"name", std::format("decimal_{}", std::to_underlying(id))},
          {"logicalType", "decimal"}, {"size", DecimalBytes(type.precision)},
          {"scale", type.scale},      {"precision", type.precision}};
    case TypeKind::kDate:
      return {{"type", "int"}, {"logicalType", "date"}};
    case TypeKind::kTime:
      return {{"type", "long"}, {"logicalType", "time-micros"}};
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return {{"type", "long"},
              {"logicalType", "timestamp-micros"},
              {"adjust-to-utc", type.kind == TypeKind::kTimestampTz}};
    case TypeKind::kBinary:
      return "bytes";
    default:
      return type.ToString();
  }
}

void EncodeValue(const Type& type, const Value& value, avro::Encoder& out) {
  if (!out.Present(value.has_value())) return;
  switch (type.kind) {
    case TypeKind::kBoolean:
      return out.Boolean(value->front() != 0);
    case TypeKind::kInt:
    case TypeKind::kDate:
      return out.Long(FromBytes<int32_t>(*value));
    case TypeKind::kDecimal:
      Assert(std::ssize(*value) <= DecimalBytes(type.precision), "a decimal fits its precision");
      return out.Fixed(EncodeDecimal(DecodeDecimal(*value), DecimalBytes(type.precision)));
    case TypeKind::kString:
    case TypeKind::kBinary:
      return out.Bytes(*value);
    default:
      return out.Long(FromBytes<int64_t>(*value));
  }
}

Value DecodeValue(const Type& type, const avro::Datum& datum) {
  if (datum.is_null()) return std::nullopt;
  switch (type.kind) {
    case TypeKind::kBoolean:
      return ToBytes(datum.Boolean());
    case TypeKind::kInt:
    case TypeKind::kDate:
      return ToBytes(static_cast<int32_t>(datum.Long()));
    case TypeKind::kDecimal:
      if (datum.Bytes().empty() || std::ssize(datum.Bytes()) > DecimalBytes(type.precision)) {
        avro::FailMalformed("a decimal has the wrong size");
      }
      return EncodeDecimal(DecodeDecimal(datum.Bytes()));
    case TypeKind::kString:
    case TypeKind::kBinary:
      return std::string(datum.Bytes());
    default:
      return ToBytes(datum.Long());
  }
}

std::optional<int64_t> OptionalLong(const avro::Datum& datum) {
  return datum.is_null() ? std::nullopt : std::optional(datum.Long());
}

avro::Header ReadAvro(ObjectStore& store, const std::string& location,
                      std::optional<int64_t> size_bytes,
                      const std::function<void(const avro::Datum& record)>& visit) {
  const std::optional<std::string> bytes = store.Get(location);
  if (!bytes) throw DamagedMetadata(location, "it is missing");
  if (size_bytes && *size_bytes != std::ssize(*bytes)) {
    throw DamagedMetadata(location,
                          std::format("it has {} bytes instead of {}", bytes->size(), *size_bytes));
  }
  try {
    return avro::ReadFile(*bytes, visit);
  } catch (const Error& error) {
    throw AboutMetadata(location, error);
  }
}

}  // namespace headwater::iceberg
