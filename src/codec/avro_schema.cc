#include "codec/avro_schema.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <string>
#include <utility>

#include "codec/avro_binary.h"

namespace headwater::avro {
namespace {

using Json = nlohmann::json;
using Kind = Schema::Kind;

// Bounds the recursion of both parsing and decoding.
constexpr int kMaxDepth = 64;

// In the order of Kind.
constexpr std::array<std::string_view, 8> kPrimitives = {"null",  "boolean", "int",   "long",
                                                         "float", "double",  "bytes", "string"};

std::string FullName(const std::string& name, const std::string& space) {
  return name.contains('.') ? name : space + "." + name;
}

void Annotate(const Json& json, Annotation& annotation) {
  if (const auto name = json.find("connect.name"); name != json.end()) {
    const auto parameters = json.find("connect.parameters");
    annotation = parameters != json.end() ? Annotation::OfConnect(*name, *parameters)
                                          : Annotation::OfConnect(*name, {});
  } else if (json.contains("logicalType")) {
    annotation = {json.at("logicalType"), json.value("precision", annotation.precision),
                  json.value("scale", 0)};
  }
}

class Parser {
 public:
  // `space` is the namespace of the named type that encloses this one.
  std::shared_ptr<const Schema> Parse(const Json& json, std::string space, int depth) {
    if (depth > kMaxDepth) FailMalformed("the schema is nested too deep");
    if (json.is_string()) return Resolve(json.get<std::string>(), space);
    const auto schema = std::make_shared<Schema>();
    const auto add_child = [&](const Json& type) -> Schema::Child& {
      auto child = Parse(type, space, depth + 1);
      schema->height = std::max(schema->height, child->height + 1);
      if (schema->height > kMaxDepth) FailMalformed("the schema is nested too deep");
      return schema->children.emplace_back(std::move(child));
    };
    if (json.is_array()) {
      schema->kind = Kind::kUnion;
      for (const Json& branch : json) add_child(branch);
      return schema;
    }
    const Json& type = json.at("type");
    if (type == "array" || type == "map") {
      schema->kind = type == "array" ? Kind::kArray : Kind::kMap;
      add_child(json.at(type == "array" ? "items" : "values"));
      return schema;
    }
    if (type != "record" && type != "fixed" && type != "enum") {
      *schema = *Parse(type, space, depth + 1);
      Annotate(json, schema->annotation);
      return schema;
    }

    const std::string name = FullName(json.at("name"), json.value("namespace", space));
    space = name.substr(0, name.rfind('.'));
    schema->annotation.name = name;
    Annotate(json, schema->annotation);
    if (type == "record") {
      schema->kind = Kind::kRecord;
      for (const Json& field : json.at("fields")) {
        Schema::Child& child = add_child(field.at("type"));
        child.name = field.value("name", "");
        if (field.contains("field-id")) child.id = field.at("field-id").get<int64_t>();
      }
    } else if (type == "fixed") {
      schema->kind = Kind::kFixed;
      schema->size = json.at("size");
    } else {
      schema->kind = Kind::kEnum;
      schema->symbols = json.value("symbols", std::vector<std::string>());
    }
    return named_[name] = schema;
  }

 private:
  std::shared_ptr<const Schema> Resolve(const std::string& name, const std::string& space) const {
    if (const auto* found = std::ranges::find(kPrimitives, name); found != kPrimitives.end()) {
      return std::make_shared<Schema>(static_cast<Kind>(found - kPrimitives.begin()));
    }
    for (const std::string& full_name : {FullName(name, space), FullName(name, "")}) {
      if (const auto found = named_.find(full_name); found != named_.end()) return found->second;
    }
    FailMalformed(std::format("the type \"{}\" is unknown or holds itself", name));
  }

  std::map<std::string, std::shared_ptr<const Schema>> named_;
};

}  // namespace

std::shared_ptr<const Schema> Schema::Parse(std::string_view json) {
  try {
    return Parser().Parse(Json::parse(json), "", 0);
  } catch (const Json::exception&) {
    FailMalformed("the schema is malformed");
  }
}

}  // namespace headwater::avro
