#include "sql/types.h"

#include <format>
#include <map>
#include <utility>
#include <vector>

#include "model/table_name.h"

namespace headwater {
namespace {

using namespace duck;

struct Scalar {
  TypeId id;
  const char* sql;
};

const std::map<TypeKind, Scalar> kScalars = {
    {TypeKind::kBoolean, {TypeId::kBoolean, "boolean"}},
    {TypeKind::kInt, {TypeId::kInteger, "integer"}},
    {TypeKind::kLong, {TypeId::kBigint, "bigint"}},
    {TypeKind::kFloat, {TypeId::kFloat, "float"}},
    {TypeKind::kDouble, {TypeId::kDouble, "double"}},
    {TypeKind::kDate, {TypeId::kDate, "date"}},
    {TypeKind::kTime, {TypeId::kTime, "time"}},
    {TypeKind::kTimestamp, {TypeId::kTimestamp, "timestamp"}},
    {TypeKind::kTimestampTz, {TypeId::kTimestampTz, "timestamptz"}},
    {TypeKind::kString, {TypeId::kVarchar, "varchar"}},
    {TypeKind::kUuid, {TypeId::kUuid, "uuid"}},
    {TypeKind::kBinary, {TypeId::kBlob, "blob"}}};

std::optional<Type> StructOf(LogicalType* type) {
  std::vector<Field> fields;
  for (uint64_t at = 0; at < duckdb_struct_type_child_count(type); ++at) {
    std::string name = TakeText(duckdb_struct_type_child_name(type, at));
    std::optional<Type> child = FromDuckDb(OwnedType(duckdb_struct_type_child_type(type, at)));
    if (!child || name.empty()) return std::nullopt;
    fields.push_back({std::move(name), *std::move(child)});
  }
  return Type::Struct(std::move(fields));
}

}  // namespace

OwnedType ToDuckDb(const Type& type) {
  if (type.kind == TypeKind::kDecimal)
    return OwnedType(duckdb_create_decimal_type(type.precision, type.scale));
  if (type.kind == TypeKind::kList)
    return OwnedType(duckdb_create_list_type(ToDuckDb(type.element()).get()));
  if (type.kind != TypeKind::kStruct)
    return OwnedType(duckdb_create_logical_type(kScalars.at(type.kind).id));
  std::vector<OwnedType> owned;
  std::vector<LogicalType*> types;
  std::vector<const char*> names;
  for (const Field& field : type.children) {
    types.push_back(owned.emplace_back(ToDuckDb(field.type)).get());
    names.push_back(field.name.c_str());
  }
  return OwnedType(duckdb_create_struct_type(types.data(), names.data(), names.size()));
}

std::string SqlType(const Type& type) {
  if (type.kind == TypeKind::kDecimal)
    return std::format("decimal({}, {})", type.precision, type.scale);
  if (type.kind == TypeKind::kList) return SqlType(type.element()) + "[]";
  if (type.kind != TypeKind::kStruct) return kScalars.at(type.kind).sql;
  std::string fields;
  for (const Field& field : type.children)
    fields += std::format("{}{} {}", fields.empty() ? "" : ", ", QuoteIdentifier(field.name),
                          SqlType(field.type));
  return std::format("struct({})", fields);
}

std::optional<Type> FromDuckDb(const OwnedType& type) {
  const TypeId id = duckdb_get_type_id(type.get());
  for (const auto& [kind, scalar] : kScalars) {
    if (scalar.id == id) return Type{kind};
  }
  switch (id) {
    case TypeId::kTinyint:
    case TypeId::kSmallint:
    case TypeId::kUtinyint:
    case TypeId::kUsmallint:
    case TypeId::kNull:
      return Type{TypeKind::kInt};
    case TypeId::kUinteger:
      return Type{TypeKind::kLong};
    case TypeId::kUbigint:
      return Type::Decimal(20, 0);
    case TypeId::kHugeint:
      return Type::Decimal(38, 0);
    case TypeId::kDecimal:
      return Type::Decimal(duckdb_decimal_width(type.get()), duckdb_decimal_scale(type.get()));
    case TypeId::kTimestampS:
    case TypeId::kTimestampMs:
      return Type{TypeKind::kTimestamp};
    case TypeId::kEnum:
      return Type{TypeKind::kString};
    case TypeId::kList:
      return FromDuckDb(OwnedType(duckdb_list_type_child_type(type.get()))).transform(Type::List);
    case TypeId::kArray:
      return FromDuckDb(OwnedType(duckdb_array_type_child_type(type.get()))).transform(Type::List);
    case TypeId::kStruct:
      return StructOf(type.get());
    default:
      return std::nullopt;
  }
}

}  // namespace headwater
