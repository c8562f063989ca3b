#include "model/schema.h"

#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <format>
#include <regex>
#include <utility>

#include "base/error.h"

namespace headwater {
namespace {

constexpr int kMaxDecimalPrecision = 38;

// In the order of TypeKind.
constexpr std::array<std::string_view, 14> kNames = {
    "boolean", "int",       "long",        "float",  "double", "decimal", "date",
    "time",    "timestamp", "timestamptz", "string", "uuid",   "binary",  "list"};

}  // namespace

Type Type::Decimal(int precision, int scale) {
  return {.kind = TypeKind::kDecimal, .precision = precision, .scale = scale};
}

Type Type::List(Type element) {
  return {.kind = TypeKind::kList, .children = {{.name = "element", .type = std::move(element)}}};
}

Type Type::Parse(std::string_view text) {
  if (text.starts_with("list<") && text.ends_with('>')) {
    return List(Parse(text.substr(5, text.size() - 6)));
  }
  static const std::regex decimal(R"(decimal\( ?(\d\d?) ?, ?(\d\d?) ?\))");
  if (std::cmatch match; std::regex_match(text.begin(), text.end(), match, decimal)) {
    const int precision = std::stoi(match[1]);
    const int scale = std::stoi(match[2]);
    if (precision >= 1 && precision <= kMaxDecimalPrecision && scale <= precision) {
      return Decimal(precision, scale);
    }
  }
  const auto* name = std::ranges::find(kNames, text);
  if (name != kNames.end() && text != "decimal" && text != "list") {
    return {.kind = static_cast<TypeKind>(name - kNames.begin())};
  }
  throw Error(ErrorKind::kConfig, std::format("\"{}\" is not a type", text),
              "Use boolean, int, long, float, double, decimal(P, S) with P up to 38, date, time, "
              "timestamp, timestamptz, string, uuid, binary or list<TYPE>.");
}

std::string Type::ToString() const {
  if (kind == TypeKind::kDecimal) return std::format("decimal({}, {})", precision, scale);
  if (kind == TypeKind::kList) return std::format("list<{}>", element().ToString());
  return std::string(kNames[std::to_underlying(kind)]);
}

bool Type::PromotesTo(const Type& other) const {
  using enum TypeKind;
  if (kind != other.kind) {
    return (kind == kInt && other.kind == kLong) || (kind == kFloat && other.kind == kDouble);
  }
  if (kind == kList) return element().PromotesTo(other.element());
  return scale == other.scale && precision <= other.precision;
}

const Type& Type::element() const { return children.at(0).type; }

bool Type::operator==(const Type& other) const = default;

std::optional<int> Schema::Find(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) return std::nullopt;
  return static_cast<int>(found - fields.begin());
}

bool Schema::IsKey(int column) const { return std::ranges::contains(key, column); }

std::shared_ptr<arrow::DataType> ToArrow(const Type& type) {
  switch (type.kind) {
    case TypeKind::kBoolean:
      return arrow::boolean();
    case TypeKind::kInt:
      return arrow::int32();
    case TypeKind::kLong:
      return arrow::int64();
    case TypeKind::kFloat:
      return arrow::float32();
    case TypeKind::kDouble:
      return arrow::float64();
    case TypeKind::kDecimal:
      return arrow::decimal128(type.precision, type.scale);
    case TypeKind::kDate:
      return arrow::date32();
    case TypeKind::kTime:
      return arrow::time64(arrow::TimeUnit::MICRO);
    case TypeKind::kTimestamp:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case TypeKind::kTimestampTz:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case TypeKind::kString:
      return arrow::utf8();
    case TypeKind::kUuid:
      return arrow::fixed_size_binary(16);
    case TypeKind::kBinary:
      return arrow::binary();
    case TypeKind::kList:
      return arrow::list(arrow::field("element", ToArrow(type.element())));
  }
  std::unreachable();
}

std::shared_ptr<arrow::Schema> ToArrow(const Schema& schema) {
  arrow::FieldVector fields;
  fields.reserve(schema.fields.size());
  for (const Field& field : schema.fields) {
    fields.push_back(arrow::field(field.name, ToArrow(field.type)));
  }
  return arrow::schema(std::move(fields));
}

}  // namespace headwater
