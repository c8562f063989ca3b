#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "codec/avro_binary.h"
#include "codec/avro_schema.h"
#include "codec/declaration.h"
#include "codec/value.h"

namespace headwater::avro {

// Adds one value as it is stored, without what its annotations mean. Throws an input error.
void ReadValue(const Schema& schema, Decoder& in, Document& document, std::string_view name = {});

// Gives the schema of an id. An input error is about the message that has that id, and any other is
// about the registry. Thread-safe.
using SchemaRegistry = std::function<std::shared_ptr<const Schema>(int32_t id)>;

// Reads records by the schemas that they were written with.
class RecordParser {
 public:
  // It must outlive the parser. It may be unset.
  explicit RecordParser(const SchemaRegistry& registry) : registry_(registry) {}

  // These read in place of what the document held, and throw an input error. The first takes
  // Confluent's framing: a zero, and the schema's id in four bytes.
  Value& ParseFramed(std::string_view bytes, Document& document);
  Value& Parse(const std::string& schema, std::string_view bytes, Document& document);

 private:
  struct Known {
    std::shared_ptr<const Schema> schema;
    Declaration declaration;

    Value& Parse(std::string_view bytes, Document& document) const;
  };

  const SchemaRegistry& registry_;
  std::map<int32_t, Known> by_id_;
  std::map<std::string, Known> by_text_;
};

}  // namespace headwater::avro
