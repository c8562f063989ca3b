#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "codec/avro_file.h"
#include "iceberg/data_file.h"
#include "iceberg/schema_json.h"
#include "store/object_store.h"

namespace headwater::iceberg {

// Avro as Iceberg uses it, where every field and list element has an id.

Json AvroRecord(std::string_view name, Json fields);
Json AvroRequired(int32_t id, std::string_view name, Json type);
Json AvroOptional(int32_t id, std::string_view name, Json type);
Json AvroList(int32_t element_id, Json element);

// A map from ints, which is stored as a list of pairs.
Json AvroIntMap(int32_t key_id, int32_t value_id, Json value);

// A valid Avro name for any name. As in Java, "1 a" becomes "_1_x20a". Unlike Java, and for the
// sake of stricter readers, letters beyond ASCII are escaped too.
std::string AvroName(std::string_view name);

// The Avro type of a partition field, and its optional values.
Json AvroType(const Type& type, FieldId id);
void EncodeValue(const Type& type, const Value& value, avro::Encoder& out);
Value DecodeValue(const Type& type, const avro::Datum& datum);

std::optional<int64_t> OptionalLong(const avro::Datum& datum);

// Calls avro::ReadFile on an object that must exist, and have `size_bytes` if that is given. Errors
// name the object.
avro::Header ReadAvro(ObjectStore& store, const std::string& location,
                      std::optional<int64_t> size_bytes,
                      const std::function<void(const avro::Datum& record)>& visit);

}  // namespace headwater::iceberg
