#include "codec/avro_values.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"

namespace headwater::avro {
namespace {

using Kind = Value::Kind;

template <typename T>
const T& Choose(const std::vector<T>& choices, int64_t index) {
  if (index < 0 || index >= std::ssize(choices))
    FailMalformed("a union or an enum has no such branch");
  return choices[index];
}

void AddText(std::string_view text, std::string_view name, Document& document) {
  document.Add(IsUtf8(text) ? Kind::kString : Kind::kBytes, name).text = text;
}

// Within what is declared as text, nothing else gives a logical type its meaning.
void Interpret(const Schema& schema, Value& value, Document& document) {
  Declaration::OfAvro(schema).Apply(value, document);
  value.declared = nullptr;
}

bool HasSeveralTypes(const Schema& schema) {
  return std::ranges::count_if(schema.children, [](const Schema::Child& branch) {
           return branch.type->kind != Schema::Kind::kNull;
         }) > 1;
}

void Read(const Schema& schema, Decoder& in, Document& document, std::string_view name,
          bool in_text) {
  using enum Schema::Kind;
  const auto add = [&](Value value) {
    value.name = name;
    Value& added = document.Add(value.kind, name) = value;
    if (in_text && !schema.annotation.name.empty()) Interpret(schema, added, document);
  };
  switch (schema.kind) {
    case kNull:
      document.Add(Kind::kNull, name);
      return;
    case kBoolean:
      document.Add(Kind::kBoolean, name).integer = in.Boolean() ? 1 : 0;
      return;
    case kInt:
    case kLong:
      return add({.kind = Kind::kLong, .integer = in.Long()});
    case kFloat:
    case kDouble:
      document.Add(Kind::kDouble, name).integer =
          std::bit_cast<int64_t>(schema.kind == kFloat ? in.Real<float>() : in.Real<double>());
      return;
    case kBytes:
    case kFixed:
      return add({.kind = Kind::kBytes,
                  .text = schema.kind == kBytes ? in.Bytes() : in.Fixed(schema.size)});
    case kString:
      return AddText(in.Bytes(), name, document);
    case kEnum:
      return AddText(Choose(schema.symbols, in.Long()), name, document);
    case kArray:
    case kMap:
      return document.Nest(schema.kind == kArray ? Kind::kArray : Kind::kObject, name, [&] {
        in.Array([&] {
          const std::string_view key = schema.kind == kMap ? in.Bytes() : "";
          if (!IsUtf8(key)) FailMalformed("a map's key is not UTF-8 text");
          Read(*schema.children.front().type, in, document, key, in_text || schema.kind == kMap);
        });
      });
    case kRecord:
      return document.Nest(Kind::kObject, name, [&] {
        for (const Schema::Child& field : schema.children)
          Read(*field.type, in, document, field.name, in_text);
      });
    case kUnion:
      return Read(*Choose(schema.children, in.Long()).type, in, document, name,
                  in_text || HasSeveralTypes(schema));
  }
}

}  // namespace

void ReadValue(const Schema& schema, Decoder& in, Document& document, std::string_view name) {
  Read(schema, in, document, name, /*in_text=*/false);
}

Value& RecordParser::Known::Parse(std::string_view bytes, Document& document) const {
  document.Clear();
  Decoder in(bytes);
  ReadValue(*schema, in, document);
  if (!in.done()) FailMalformed("it goes on after its record");
  declaration.Apply(document.root(), document);
  return document.root();
}

Value& RecordParser::ParseFramed(std::string_view bytes, Document& document) {
  int32_t id = 0;
  if (bytes.size() < 1 + sizeof id || bytes[0] != '\0')
    FailRecord("it does not begin with the id of an Avro schema", "Check the table's `format`.");
  if (!registry_)
    throw Error(ErrorKind::kConfig, "its messages name their schemas by id",
                "Give the source a `schema_registry`.");
  std::memcpy(&id, bytes.data() + 1, sizeof id);
  id = std::byteswap(id);
  if (!by_id_.contains(id)) {
    const auto schema = registry_(id);
    by_id_.emplace(id, Known{schema, Declaration::OfAvro(*schema)});
  }
  return by_id_.at(id).Parse(bytes.substr(1 + sizeof id), document);
}

Value& RecordParser::Parse(const std::string& schema, std::string_view bytes, Document& document) {
  auto known = by_text_.find(schema);
  if (known == by_text_.end()) {
    const auto parsed = Schema::Parse(schema);
    known = by_text_.emplace(schema, Known{parsed, Declaration::OfAvro(*parsed)}).first;
  }
  return known->second.Parse(bytes, document);
}

}  // namespace headwater::avro
