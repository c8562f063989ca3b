#include "model/schema.h"

#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <format>
#include <regex>
#include <utility>

#include "base/error.h"
#include "model/table_name.h"

namespace headwater {
namespace {

constexpr int kMaxDecimalPrecision = 38;

// In the order of TypeKind.
constexpr std::array<std::string_view, 14> kNames = {
    "boolean", "int",       "long",        "float",  "double", "decimal", "date",
    "time",    "timestamp", "timestamptz", "string", "uuid",   "binary",  "list"};

// Takes what stands before the first `separator` that is in no brackets or quotes.
std::string_view TakeUntil(char separator, std::string_view& text) {
  size_t end = 0;
  bool quoted = false;
  for (int depth = 0; end < text.size() && (quoted || depth > 0 || text[end] != separator); ++end) {
    quoted ^= text[end] == '"';
    if (!quoted)
      depth +=
          std::string_view("<(").contains(text[end]) - std::string_view(">)").contains(text[end]);
  }
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(std::min(text.find_first_not_of(' ', end + 1), text.size()));
  return taken;
}

Type ParseStruct(std::string_view text) {
  std::vector<Field> fields;
  do {
    std::string_view field = TakeUntil(',', text);
    std::string name = TableName::Parse(TakeUntil(':', field), "struct").name;
    fields.push_back({std::move(name), Type::Parse(field)});
  } while (!text.empty());
  return Type::Struct(std::move(fields));
}

}  // namespace

Type Type::Decimal(int precision, int scale) {
  return {.kind = TypeKind::kDecimal, .precision = precision, .scale = scale};
}

Type Type::List(Type element) {
  return {.kind = TypeKind::kList, .children = {{.name = "element", .type = std::move(element)}}};
}

Type Type::Struct(std::vector<Field> fields) {
  return {.kind = TypeKind::kStruct, .children = std::move(fields)};
}

Type Type::Parse(std::string_view text) {
  if (text.starts_with("struct<") && text.ends_with('>'))
    return ParseStruct(text.substr(7, text.size() - 8));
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
  throw Error(
      ErrorKind::kConfig, std::format("\"{}\" is not a type", text),
      "Use boolean, int, long, float, double, decimal(P, S) with P up to 38, date, time, "
      "timestamp, timestamptz, string, uuid, binary, list<TYPE> or struct<NAME: TYPE, ...>.");
}

std::string Type::ToString() const {
  if (kind == TypeKind::kDecimal) return std::format("decimal({}, {})", precision, scale);
  if (kind == TypeKind::kList) return std::format("list<{}>", element().ToString());
  if (kind != TypeKind::kStruct) return std::string(kNames[std::to_underlying(kind)]);
  std::string fields;
  for (const Field& field : children) {
    const bool plain = field.name.find_first_of(" \",.*:<>()") == std::string::npos;
    fields += std::format("{}{}: {}", fields.empty() ? "" : ", ",
                          plain ? field.name : QuoteIdentifier(field.name), field.type.ToString());
  }
  return std::format("struct<{}>", fields);
}

Type Type::Bare() const {
  Type bare{kind, precision, scale};
  for (const Field& child : children) bare.children.push_back({child.name, child.type.Bare()});
  return bare;
}

bool Type::PromotesTo(const Type& other) const {
  using enum TypeKind;
  if (kind != other.kind) {
    return (kind == kInt && other.kind == kLong) || (kind == kFloat && other.kind == kDouble);
  }
  if (kind == kList) return element().PromotesTo(other.element());
  if (kind == kStruct) {
    return std::ranges::all_of(children, [&](const Field& field) {
      const auto namesake = std::ranges::find(other.children, field.name, &Field::name);
      return namesake != other.children.end() && field.type.PromotesTo(namesake->type);
    });
  }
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
    case TypeKind::kStruct:
      return arrow::struct_(ToArrow(Schema{type.children})->fields());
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
