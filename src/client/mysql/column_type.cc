#include "client/mysql/column_type.h"

#include <arrow/type.h>
#include <arrow/util/string.h>

#include <algorithm>
#include <format>
#include <map>
#include <utility>

#include "base/error.h"

namespace headwater::mysql {
namespace {

using Traits = std::pair<Family, FieldType>;

const std::map<std::string_view, Traits>& KnownTypes() {
  using F = Family;
  using enum FieldType;
  static const auto kTypes = [] {
    std::map<std::string_view, Traits> types = {{"tinyint", {F::kInteger, kTiny}},
                                                {"smallint", {F::kInteger, kShort}},
                                                {"mediumint", {F::kInteger, kInt24}},
                                                {"int", {F::kInteger, kLong}},
                                                {"bigint", {F::kInteger, kLongLong}},
                                                {"year", {F::kYear, kYear}},
                                                {"bit", {F::kBit, kBit}},
                                                {"float", {F::kFloat, kFloat}},
                                                {"double", {F::kDouble, kDouble}},
                                                {"decimal", {F::kDecimal, kDecimal}},
                                                {"date", {F::kDate, kDate}},
                                                {"datetime", {F::kDatetime, kDatetime}},
                                                {"time", {F::kTime, kTime}},
                                                {"timestamp", {F::kTimestamp, kTimestamp}},
                                                {"char", {F::kText, kChar}},
                                                {"varchar", {F::kText, kVarchar}},
                                                {"binary", {F::kBinary, kChar}},
                                                {"varbinary", {F::kBinary, kVarchar}},
                                                {"enum", {F::kEnum, kEnum}},
                                                {"set", {F::kSet, kSet}},
                                                {"json", {F::kJson, kJson}},
                                                {"vector", {F::kVector, kVector}}};
    for (const char* name : {"tinytext", "text", "mediumtext", "longtext"})
      types[name] = {F::kText, kBlob};
    for (const char* name : {"tinyblob", "blob", "mediumblob", "longblob"})
      types[name] = {F::kBinary, kBlob};
    for (const char* name : {"geometry", "point", "linestring", "polygon", "multipoint",
                             "multilinestring", "multipolygon", "geomcollection"}) {
      types[name] = {F::kBinary, kGeometry};
    }
    return types;
  }();
  return kTypes;
}

Type IntegerType(const ColumnType& type) {
  const FieldType field = type.field();
  if (field == FieldType::kLongLong)
    return type.is_unsigned ? Type::Decimal(20, 0) : Type{TypeKind::kLong};
  return {field == FieldType::kLong && type.is_unsigned ? TypeKind::kLong : TypeKind::kInt};
}

std::string_view Checked(std::string_view text, std::string_view allowed) {
  if (text.empty() || text.find_first_not_of(allowed) != std::string_view::npos)
    throw Error(ErrorKind::kInput, "a stored key does not fit its column's type");
  return text;
}

}  // namespace

bool ColumnType::is_known() const { return KnownTypes().contains(name); }
Family ColumnType::family() const { return KnownTypes().at(name).first; }
FieldType ColumnType::field() const { return KnownTypes().at(name).second; }

bool ColumnType::MayMisspell(std::string_view label) const {
  return label.contains('?') && (charset.empty() || charset == "utf8mb4" || charset == "gb18030" ||
                                 charset.starts_with("utf16") || charset == "utf32");
}

std::vector<std::string> ParseLabels(std::string_view definition) {
  std::vector<std::string> labels;
  bool quoted = false;
  for (size_t at = 0; at < definition.size(); ++at) {
    const char c = definition[at];
    const char next = at + 1 < definition.size() ? definition[at + 1] : '\0';
    if (!quoted) {
      quoted = c == '\'';
      if (quoted) labels.emplace_back();
    } else if (c == '\\' || (c == '\'' && next == '\'')) {
      labels.back() += next == 'n' ? '\n' : next == 'r' ? '\r' : next == '0' ? '\0' : next;
      ++at;
    } else if (c == '\'') {
      quoted = false;
    } else {
      labels.back() += c;
    }
  }
  return labels;
}

Type LakeType(const ColumnType& type, bool as_text) {
  using enum TypeKind;
  switch (type.family()) {
    case Family::kInteger:
      return IntegerType(type);
    case Family::kYear:
      return {kInt};
    case Family::kBit:
      return type.size == 64 ? Type::Decimal(20, 0) : Type{kLong};
    case Family::kFloat:
      return {kFloat};
    case Family::kDouble:
      return {kDouble};
    case Family::kDecimal:
      if (type.size > arrow::Decimal128Type::kMaxPrecision) return {kString};
      return Type::Decimal(static_cast<int>(type.size), static_cast<int>(type.scale));
    case Family::kDate:
      return {as_text ? kString : kDate};
    case Family::kDatetime:
      return {as_text ? kString : kTimestamp};
    case Family::kTimestamp:
      return {as_text ? kString : kTimestampTz};
    case Family::kTime:
      return {as_text ? kString : kLong};
    case Family::kBinary:
      return {kBinary};
    case Family::kVector:
      return Type::List({kFloat});
    default:
      return {kString};
  }
}

std::string SelectSql(const ColumnType& type, const std::string& quoted_name) {
  switch (type.family()) {
    case Family::kFloat:
    case Family::kDouble:
      return quoted_name + " * 1e0";
    case Family::kBit:
      return quoted_name + " + 0";
    case Family::kDecimal:  // ZEROFILL pads it.
      return type.is_unsigned ? quoted_name + " + 0" : quoted_name;
    case Family::kEnum:
    case Family::kSet:
      return std::format("convert({} using utf8mb4)", quoted_name);
    default:
      return quoted_name;
  }
}

std::string LiteralSql(const ColumnType& type, std::string_view text) {
  switch (type.family()) {
    case Family::kInteger:
    case Family::kYear:
    case Family::kBit:
    case Family::kDecimal:
      return std::string(Checked(text, "0123456789-."));
    case Family::kFloat:
    case Family::kDouble:
      return std::format("{}{}", Checked(text, "0123456789+-.e"), text.contains('e') ? "" : "e0");
    case Family::kDate:
    case Family::kDatetime:
    case Family::kTimestamp:
    case Family::kTime:
      return std::format("'{}'", Checked(text, "0123456789-:. "));
    case Family::kEnum: {
      const auto label = std::ranges::find(type.labels, text);
      return std::to_string(label == type.labels.end() ? 0 : label - type.labels.begin() + 1);
    }
    default:
      return std::format("_{} x'{}'", type.charset.empty() ? "binary" : type.charset,
                         arrow::HexEncode(text));
  }
}

}  // namespace headwater::mysql
