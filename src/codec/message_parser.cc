#include "codec/message_parser.h"

#include <arrow/api.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "codec/arrow_values.h"
#include "codec/csv_values.h"
#include "codec/inference.h"
#include "codec/yson.h"

namespace headwater {
namespace {

using Kind = Value::Kind;

constexpr const char* kRawMessage =
    "struct<_key: binary, _value: binary, _headers: list<struct<key: string, value: binary>>, "
    "_topic: string, _partition: int, _offset: long, _timestamp: timestamptz>";
constexpr const char* kRawLine = "struct<_value: binary, _file: string, _line: long>";

void ForEachHeader(const Portion& portion, const Message& message, const auto& visit) {
  for (avro::Decoder in((*portion.store)[message.headers].value_or("")); !in.done();) {
    const std::string_view name = in.Bytes();
    visit(name, in.Bytes());
  }
}

}  // namespace

const std::vector<std::string>& MessageParser::NamesOf(const Portion& portion) const {
  return format_.header.empty() ? portion.store->header : format_.header;
}

void MessageParser::Survey(std::span<const Portion> portions) {
  if (format_.format != MessageFormat::kCsv) return;
  std::map<std::string, arrow::StringBuilder, std::less<>> cells;
  for (const Portion& portion : portions) {
    if (portion.messages.empty()) continue;
    bool has_new = false;
    for (const std::string& name : NamesOf(portion)) {
      if (name.empty() || known_.Find(name)) continue;
      cells.try_emplace(name);
      has_new = true;
    }
    for (const Message& message : has_new ? portion.messages : std::span<const Message>()) {
      try {
        const Value& row = ParseCsvRow((*portion.store)[message.value].value_or(""),
                                       format_.delimiter, NamesOf(portion), document_);
        for (const Value& field : row.items()) {
          if (const auto column = cells.find(field.name); column != cells.end() && !field.is_null())
            Ok(column->second.Append(field.text));
        }
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kInput) throw;
      }
    }
  }
  Inference inference;
  for (auto& [name, texts] : cells) {
    if (texts.length() > 0) inference.Add({name}, Records::Notation::kText, Ok(texts.Finish()));
  }
  of_csv_ = Declaration::OfType(Type::Struct(inference.Finish()));
}

Value* MessageParser::CsvRecord(const Portion& portion, std::string_view row) {
  if (row.find_first_not_of(format_.delimiter) == std::string_view::npos) return nullptr;
  Value& record = ParseCsvRow(row, format_.delimiter, NamesOf(portion), document_);
  if (!of_csv_.children.empty()) of_csv_.Apply(record, document_);
  return &record;
}

Value& MessageParser::RawRecord(const Portion& portion, const Message& message) {
  const bool is_file = portion.partition < 0;
  if (of_raw_.children.empty())
    of_raw_ = Declaration::OfType(Type::Parse(is_file ? kRawLine : kRawMessage));
  const auto add_bytes = [&](std::string_view name, std::optional<std::string_view> bytes) {
    document_.Add(bytes ? Kind::kBytes : Kind::kNull, name).text = bytes.value_or("");
  };
  document_.Clear();
  document_.Nest(Kind::kObject, {}, [&] {
    add_bytes("_value", (*portion.store)[message.value]);
    add_bytes(is_file ? "_file" : "_topic", portion.origin);
    document_.Add(Kind::kLong, is_file ? "_line" : "_partition").integer =
        is_file ? message.line : portion.partition;
    if (is_file) return;
    document_.Add(Kind::kLong, "_offset").integer = message.offset;
    const std::optional<int64_t> micros =
        message.millis < 0 ? std::nullopt : TicksToMicros(message.millis, 1000);
    document_.Add(micros ? Kind::kTimestampTz : Kind::kNull, "_timestamp").integer =
        micros.value_or(0);
    add_bytes("_key", (*portion.store)[message.key]);
    document_.Nest(Kind::kArray, "_headers", [&] {
      ForEachHeader(portion, message, [&](std::string_view name, std::string_view value) {
        document_.Nest(Kind::kObject, {}, [&] {
          add_bytes("key", name);
          add_bytes("value", value);
        });
      });
    });
  });
  of_raw_.Apply(document_.root(), document_);
  return document_.root();
}

Value& MessageParser::ParquetRecord(const Messages& store, const Message& message) {
  if (!of_parquet_.contains(&store))
    of_parquet_[&store] = Declaration::OfType(Type::Struct(store.schema.fields));
  return ReadRow(*store.rows, &message - store.list.data(), of_parquet_.at(&store), document_);
}

Value* MessageParser::Record(const Portion& portion, const Message& message) {
  const Messages& store = *portion.store;
  if (!store.faults.empty() && store.faults.contains(message.offset))
    throw Error(store.faults.at(message.offset));
  if (store.rows) return &ParquetRecord(store, message);
  if (format_.format == MessageFormat::kRaw) return &RawRecord(portion, message);
  const std::optional<std::string_view> bytes = store[message.value];
  if (!bytes) return nullptr;
  if (format_.format == MessageFormat::kJson) return &json_.Parse(*bytes, document_);
  if (format_.format == MessageFormat::kDebeziumJson) return debezium_.Parse(*bytes);
  if (format_.format == MessageFormat::kCsv) return CsvRecord(portion, *bytes);

  Value& record = !format_.is_avro()     ? yson::Parse(*bytes, document_)
                  : store.header.empty() ? avro_.ParseFramed(*bytes, document_)
                                         : avro_.Parse(store.header.front(), *bytes, document_);
  if (record.kind != Kind::kObject) FailRecord("it is not a record, or a map");
  // YTsaurus marks a change of table among its rows with attributes on a null.
  const Value* const marked = format_.is_avro() ? nullptr : record.Find("$value");
  return marked != nullptr && marked->is_null() ? nullptr : &record;
}

Value* MessageParser::Key(const Portion& portion, const Message& message) {
  const std::optional<std::string_view> key = (*portion.store)[message.key];
  if (!key) return nullptr;
  if (format_.is_avro() && key->starts_with('\0')) return &avro_.ParseFramed(*key, key_document_);
  if (key->starts_with('{'))
    return format_.format == MessageFormat::kYson ? &yson::Parse(*key, key_document_)
                                                  : keys_.Parse(*key);
  const bool is_quoted = key->size() >= 2 && key->starts_with('"') && key->ends_with('"');
  key_document_.Clear();
  key_document_.Add(IsUtf8(*key) ? Kind::kText : Kind::kBytes, {}).text =
      is_quoted ? key->substr(1, key->size() - 2) : *key;
  return &key_document_.root();
}

Value* MessageParser::Header(const Portion& portion, const Message& message,
                             std::string_view name) {
  Value* found = nullptr;
  ForEachHeader(portion, message, [&](std::string_view each, std::string_view value) {
    if (each == name && value.starts_with('{')) found = headers_.Parse(value);
  });
  return found;
}

}  // namespace headwater
