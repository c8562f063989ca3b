// The lake's types for those of Avro, Kafka Connect and Debezium.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "codec/declaration.h"

namespace headwater {
namespace {

using Json = nlohmann::json;
using Reading = Declaration::Reading;
using enum TypeKind;

constexpr int64_t kMillis = 1'000;
constexpr int64_t kMicros = 1'000'000;
constexpr int64_t kNanos = 1'000'000'000;

// An Avro schema can name one type many times over.
constexpr int kMaxFields = 100'000;

struct Meaning {
  TypeKind type;
  Reading reading = Reading::kAsItIs;
  int64_t unit = 0;
};

const std::map<std::string_view, Meaning> kMeanings = {
    {"date", {kDate, Reading::kTicks}},
    {"time-millis", {kTime, Reading::kTicks, kMillis}},
    {"time-micros", {kTime, Reading::kTicks, kMicros}},
    {"timestamp-millis", {kTimestampTz, Reading::kTicks, kMillis}},
    {"timestamp-micros", {kTimestampTz, Reading::kTicks, kMicros}},
    {"timestamp-nanos", {kTimestampTz, Reading::kTicks, kNanos}},
    {"local-timestamp-millis", {kTimestamp, Reading::kTicks, kMillis}},
    {"local-timestamp-micros", {kTimestamp, Reading::kTicks, kMicros}},
    {"local-timestamp-nanos", {kTimestamp, Reading::kTicks, kNanos}},
    {"uuid", {kUuid}},
    {"org.apache.kafka.connect.data.Date", {kDate, Reading::kTicks}},
    {"org.apache.kafka.connect.data.Time", {kTime, Reading::kTicks, kMillis}},
    {"org.apache.kafka.connect.data.Timestamp", {kTimestamp, Reading::kTicks, kMillis}},
    {"io.debezium.time.Date", {kDate, Reading::kTicks}},
    {"io.debezium.time.Time", {kTime, Reading::kTicks, kMillis}},
    {"io.debezium.time.MicroTime", {kTime, Reading::kTicks, kMicros}},
    {"io.debezium.time.NanoTime", {kTime, Reading::kTicks, kNanos}},
    {"io.debezium.time.Timestamp", {kTimestamp, Reading::kTicks, kMillis}},
    {"io.debezium.time.MicroTimestamp", {kTimestamp, Reading::kTicks, kMicros}},
    {"io.debezium.time.NanoTimestamp", {kTimestamp, Reading::kTicks, kNanos}},
    {"io.debezium.time.ZonedTimestamp", {kTimestampTz, Reading::kIsoText}},
    {"io.debezium.time.IsoDate", {kDate, Reading::kIsoText}},
    {"io.debezium.time.IsoTime", {kTime, Reading::kIsoText}},
    {"io.debezium.time.IsoTimestamp", {kTimestamp, Reading::kIsoText}},
    {"io.debezium.data.Uuid", {kUuid}},
    {"io.debezium.data.VariableScaleDecimal", {kString, Reading::kScaleAndValue}}};

const std::map<std::string_view, TypeKind> kConnectTypes = {
    {"boolean", kBoolean}, {"int8", kInt},      {"int16", kInt},     {"int32", kInt},
    {"int64", kLong},      {"float", kFloat},   {"float32", kFloat}, {"double", kDouble},
    {"float64", kDouble},  {"string", kString}, {"bytes", kBinary},  {"map", kString},
    {"array", kList},      {"struct", kStruct}};

// Iceberg has no scale below zero or above the precision.
Type DecimalType(const Annotation& annotation) {
  const int64_t scale = std::max(annotation.scale, 0);
  const int64_t digits = std::max(int64_t{annotation.precision} + scale - annotation.scale, scale);
  return digits >= 1 && digits <= 38 ? Type::Decimal(digits, scale) : Type{kString};
}

// MySQL's times are durations and its bits are numbers, as in a table that follows it directly.
class Declarer {
 public:
  explicit Declarer(bool is_mysql) : is_mysql_(is_mysql) {}

  Declaration OfConnect(const Json& schema, int depth) {
    if (depth > Document::kMaxDepth) FailRecord("its schema is nested too deep", "Flatten it.");
    const auto known = kConnectTypes.find(schema.at("type").get_ref<const std::string&>());
    if (known == kConnectTypes.end())
      FailRecord("its schema has a type that Kafka Connect does not");
    std::vector<Declaration> children;
    if (known->second == kList) children.push_back(OfConnect(schema.at("items"), depth + 1));
    if (known->second == kStruct) {
      for (const Json& field : schema.at("fields"))
        children.emplace_back(OfConnect(field, depth + 1)).name = field.at("field");
    }
    return Declare(
        known->second, std::move(children),
        Annotation::OfConnect(schema.value("name", Json()), schema.value("parameters", Json())));
  }

  Declaration OfAvro(const avro::Schema& schema) {
    using Kind = avro::Schema::Kind;
    // In the order of Kind.
    constexpr std::array kTypes = {kString, kBoolean, kInt,    kLong, kFloat,  kDouble, kBinary,
                                   kString, kBinary,  kString, kList, kString, kStruct, kString};
    if (schema.kind == Kind::kUnion) {
      const auto has_values = [](const avro::Schema::Child& branch) {
        return branch.type->kind != Kind::kNull;
      };
      if (std::ranges::count_if(schema.children, has_values) == 1)
        return OfAvro(*std::ranges::find_if(schema.children, has_values)->type);
    }
    std::vector<Declaration> children;
    if (schema.kind == Kind::kArray || schema.kind == Kind::kRecord) {
      for (const avro::Schema::Child& child : schema.children)
        children.emplace_back(OfAvro(*child.type)).name = child.name;
    }
    return Declare(kTypes.at(std::to_underlying(schema.kind)), std::move(children),
                   schema.annotation);
  }

 private:
  Declaration Declare(TypeKind stored, std::vector<Declaration> children,
                      const Annotation& annotation) {
    if (++fields_ > kMaxFields) FailRecord("its schema has too many fields", "Split it.");
    const std::string& name = annotation.name;
    Declaration declared{.meaning = name, .type = {stored}};
    if (const auto known = kMeanings.find(name); known != kMeanings.end()) {
      const auto [type, reading, unit] = known->second;
      return {.meaning = name,
              .type = {is_mysql_ && type == kTime && reading == Reading::kTicks ? kLong : type},
              .reading = reading,
              .unit = unit};
    }
    if (stored == kBinary &&
        (name == "decimal" || name == "org.apache.kafka.connect.data.Decimal")) {
      return {
          .type = DecimalType(annotation), .reading = Reading::kUnscaled, .unit = annotation.scale};
    }
    if (is_mysql_ && name == "io.debezium.data.Bits") {
      return {.type = annotation.length < 64 ? Type{kLong} : Type::Decimal(20, 0),
              .reading = Reading::kBits};
    }
    if (stored == kBinary) declared.reading = Reading::kBytes;
    for (const Declaration& child : children)
      declared.type.children.push_back({stored == kList ? "element" : child.name, child.type});
    declared.children = std::move(children);
    return declared;
  }

  bool is_mysql_;
  int fields_ = 0;
};

// By the name of the envelope's `source`.
bool IsOfMysql(const Declaration& envelope) {
  const Declaration* const source = envelope.Find("source");
  return source != nullptr &&
         (source->meaning.contains(".mysql.") || source->meaning.contains(".mariadb."));
}

}  // namespace

Declaration Declaration::OfConnect(std::string_view json) {
  // Copying or printing JSON recurses as deep as it goes.
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 3 * Document::kMaxDepth) FailRecord("its schema is nested too deep", "Flatten it.");
    return true;
  };
  try {
    const Json schema = Json::parse(json, limit_depth);
    const Declaration plain = Declarer(false).OfConnect(schema, 0);
    return IsOfMysql(plain) ? Declarer(true).OfConnect(schema, 0) : plain;
  } catch (const Json::exception&) {
    FailRecord("its schema is not one of Kafka Connect's");
  }
}

Declaration Declaration::OfAvro(const avro::Schema& schema) {
  const Declaration plain = Declarer(false).OfAvro(schema);
  return IsOfMysql(plain) ? Declarer(true).OfAvro(schema) : plain;
}

}  // namespace headwater
