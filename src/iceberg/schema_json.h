#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <string>
#include <string_view>

#include "iceberg/partition.h"
#include "model/schema.h"

namespace headwater::iceberg {

using Json = nlohmann::json;

// The readers here throw an input error with a remedy for what is valid but not supported. For
// damage they throw one with no remedy, or a Json::exception.

// An integer that is written as one, and so has not been rounded by passing through a double.
int64_t IntegerAt(const Json& object, const char* key);

// Throws the input error for a feature that only another engine can have brought to a table.
[[noreturn]] void FailUnsupported(std::string_view feature);

// Throws an input error for text that is not UTF-8.
std::string ToText(const Json& json);

int32_t HighestId(const std::vector<Field>& fields);

// The key becomes the identifier fields if Iceberg allows that of all its columns.
Json SchemaToJson(const Schema& schema, int32_t schema_id);

// Leaves the key empty.
Schema SchemaFromJson(const Json& json);

// The "fields" of a partition spec.
Json SpecToJson(const PartitionSpec& spec);
PartitionSpec SpecFromJson(const Json& fields, const Schema& schema);

}  // namespace headwater::iceberg
