#include "iceberg/schema_json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <format>
#include <utility>

#include "base/error.h"
#include "iceberg/transform.h"

namespace headwater::iceberg {
namespace {

Json TypeToJson(const Type& type) {
  if (type.kind == TypeKind::kStruct) {
    Json fields = Json::array();
    for (const Field& field : type.children) {
      fields.push_back({{"id", field.id},
                        {"name", field.name},
                        {"required", field.required},
                        {"type", TypeToJson(field.type)}});
    }
    return {{"type", "struct"}, {"fields", std::move(fields)}};
  }
  if (type.kind != TypeKind::kList) return type.ToString();
  const Field& element = type.children.front();
  return {{"type", "list"},
          {"element-id", element.id},
          {"element", TypeToJson(element.type)},
          {"element-required", element.required}};
}

Type TypeFromJson(const Json& json, const std::string& column) {
  const std::string name = json.is_string() ? json : json.at("type");
  if (name == "struct" && !json.at("fields").empty())
    return Type::Struct(SchemaFromJson(json).fields);
  if (name == "list") {
    Type list = Type::List(TypeFromJson(json.at("element"), column));
    list.children.front().id = static_cast<FieldId>(IntegerAt(json, "element-id"));
    list.children.front().required = json.at("element-required");
    return list;
  }
  try {
    return Type::Parse(name);
  } catch (const Error&) {
    FailUnsupported(std::format("the type {} of column \"{}\"", name, column));
  }
}

bool CanIdentify(const Field& field) {
  const TypeKind kind = field.type.kind;
  return field.required && kind != TypeKind::kFloat && kind != TypeKind::kDouble &&
         !field.type.is_nested();
}

// "day", "bucket[16]".
std::string TransformText(const PartitionField& field) {
  const std::string name(NameOf(field.transform));
  return HasWidth(field.transform) ? std::format("{}[{}]", name, field.width) : name;
}

PartitionField PartitionFieldFromJson(const Json& json, const Schema& schema) {
  PartitionField field{.source = static_cast<FieldId>(IntegerAt(json, "source-id")),
                       .id = static_cast<FieldId>(IntegerAt(json, "field-id")),
                       .name = json.at("name")};
  const std::string text = json.at("transform");
  const size_t open = text.find('[');
  field.transform = FindTransform(text.substr(0, open)).value_or(Transform::kIdentity);
  if (open != std::string::npos) {
    std::from_chars(text.data() + open + 1, text.data() + text.size(), field.width);
  }
  const auto source = std::ranges::find(schema.fields, field.source, &Field::id);
  if (TransformText(field) != text || (HasWidth(field.transform) && field.width < 1) ||
      source == schema.fields.end() || !Supports(field.transform, source->type)) {
    FailUnsupported(std::format("the transform {} of partition field \"{}\"", text, field.name));
  }
  return field;
}

}  // namespace

int64_t IntegerAt(const Json& object, const char* key) {
  const Json& value = object.at(key);
  if (!value.is_number_integer()) {
    throw Error(ErrorKind::kInput, std::format("\"{}\" is not an integer", key));
  }
  return value;
}

void FailUnsupported(std::string_view feature) {
  throw Error(ErrorKind::kInput, std::format("{} is not supported", feature),
              "Another engine made or changed this table. Remove the table's folder to copy it "
              "afresh, or give ours another name.");
}

std::string ToText(const Json& json) {
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    throw Error(ErrorKind::kInput, "the table's path or a name in it is not valid UTF-8",
                "Rename the folder or the column.");
  }
}

int32_t HighestId(const std::vector<Field>& fields) {
  int32_t highest = 0;
  for (const Field& field : fields) {
    Assert(field.id != FieldId{}, "field ids are assigned before a table is created");
    highest = std::max({highest, std::to_underlying(field.id), HighestId(field.type.children)});
  }
  return highest;
}

Json SchemaToJson(const Schema& schema, int32_t schema_id) {
  Json json = TypeToJson(Type::Struct(schema.fields));
  json["schema-id"] = schema_id;
  if (std::ranges::all_of(schema.key, [&](int key) { return CanIdentify(schema.fields[key]); })) {
    for (const int key : schema.key) json["identifier-field-ids"].push_back(schema.fields[key].id);
  }
  return json;
}

Schema SchemaFromJson(const Json& json) {
  Schema schema;
  for (const Json& field : json.at("fields")) {
    const std::string name = field.at("name");
    schema.fields.push_back({.name = name,
                             .type = TypeFromJson(field.at("type"), name),
                             .required = field.at("required"),
                             .id = static_cast<FieldId>(IntegerAt(field, "id"))});
  }
  return schema;
}

Json SpecToJson(const PartitionSpec& spec) {
  Json fields = Json::array();
  for (const PartitionField& field : spec) {
    fields.push_back({{"source-id", field.source},
                      {"field-id", field.id},
                      {"name", field.name},
                      {"transform", TransformText(field)}});
  }
  return fields;
}

PartitionSpec SpecFromJson(const Json& fields, const Schema& schema) {
  PartitionSpec spec;
  for (const Json& field : fields) spec.push_back(PartitionFieldFromJson(field, schema));
  return spec;
}

}  // namespace headwater::iceberg
