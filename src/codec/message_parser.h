#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>

#include "codec/avro_values.h"
#include "codec/debezium.h"
#include "codec/json_values.h"
#include "model/messages.h"

namespace headwater {

// Reads messages of any format as values. Those of one method last until it is called again. The
// methods throw an input error for a bad message.
class MessageParser {
 public:
  // The arguments must outlive it.
  MessageParser(const FormatOptions& format, const avro::SchemaRegistry& registry,
                const Schema& known)
      : format_(format), known_(known), avro_(registry) {}

  // Call it before the portions' messages are read. CSV's new columns get the types that hold all
  // their values in these.
  void Survey(std::span<const Portion> portions);

  // An object. Null if the message has no record, as a tombstone or an empty row has none.
  Value* Record(const Portion& portion, const Message& message);

  // An object, or a scalar. Null if there is no key.
  Value* Key(const Portion& portion, const Message& message);

  // The object in a header, which is JSON. Null if there is no such header.
  Value* Header(const Portion& portion, const Message& message, std::string_view name);

 private:
  const std::vector<std::string>& NamesOf(const Portion& portion) const;
  Value* CsvRecord(const Portion& portion, std::string_view row);
  Value& RawRecord(const Portion& portion, const Message& message);
  Value& ParquetRecord(const Messages& store, const Message& message);

  const FormatOptions& format_;
  const Schema& known_;
  Document document_;
  Document key_document_;
  JsonParser json_;
  debezium::JsonReader debezium_;
  debezium::JsonReader keys_;
  debezium::JsonReader headers_;
  avro::RecordParser avro_;
  std::map<const Messages*, Declaration> of_parquet_;
  Declaration of_csv_{.type = Type::Struct({})};
  Declaration of_raw_;
};

}  // namespace headwater
