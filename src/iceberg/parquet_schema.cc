#include "iceberg/parquet_schema.h"

#include <parquet/schema.h>

#include <utility>

#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;

constexpr int kMaxInt32Precision = 9;
constexpr int kMaxInt64Precision = 18;

NodePtr ToNode(const Field& field) {
  const Type& type = field.type;
  const auto repetition = field.required ? Repetition::REQUIRED : Repetition::OPTIONAL;
  const int id = std::to_underlying(field.id);
  const auto leaf = [&](parquet::Type::type physical, std::shared_ptr<const LogicalType> logical,
                        int length = -1) {
    return parquet::schema::PrimitiveNode::Make(field.name, repetition, std::move(logical),
                                                physical, length, id);
  };
  constexpr auto kMicros = LogicalType::TimeUnit::MICROS;
  switch (type.kind) {
    case TypeKind::kBoolean:
      return leaf(parquet::Type::BOOLEAN, LogicalType::None());
    case TypeKind::kInt:
      return leaf(parquet::Type::INT32, LogicalType::None());
    case TypeKind::kLong:
      return leaf(parquet::Type::INT64, LogicalType::None());
    case TypeKind::kFloat:
      return leaf(parquet::Type::FLOAT, LogicalType::None());
    case TypeKind::kDouble:
      return leaf(parquet::Type::DOUBLE, LogicalType::None());
    case TypeKind::kDecimal: {
      const auto decimal = LogicalType::Decimal(type.precision, type.scale);
      if (type.precision <= kMaxInt32Precision) return leaf(parquet::Type::INT32, decimal);
      if (type.precision <= kMaxInt64Precision) return leaf(parquet::Type::INT64, decimal);
      return leaf(parquet::Type::FIXED_LEN_BYTE_ARRAY, decimal, DecimalBytes(type.precision));
    }
    case TypeKind::kDate:
      return leaf(parquet::Type::INT32, LogicalType::Date());
    case TypeKind::kTime:
      return leaf(parquet::Type::INT64, LogicalType::Time(/*is_adjusted_to_utc=*/false, kMicros));
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return leaf(parquet::Type::INT64,
                  LogicalType::Timestamp(type.kind == TypeKind::kTimestampTz, kMicros));
    case TypeKind::kString:
      return leaf(parquet::Type::BYTE_ARRAY, LogicalType::String());
    case TypeKind::kUuid:
      return leaf(parquet::Type::FIXED_LEN_BYTE_ARRAY, LogicalType::UUID(), 16);
    case TypeKind::kBinary:
      return leaf(parquet::Type::BYTE_ARRAY, LogicalType::None());
    case TypeKind::kList: {
      const auto list = GroupNode::Make("list", Repetition::REPEATED, {ToNode(type.children[0])});
      return GroupNode::Make(field.name, repetition, {list}, LogicalType::List(), id);
    }
    case TypeKind::kStruct: {
      parquet::schema::NodeVector fields;
      for (const Field& child : type.children) fields.push_back(ToNode(child));
      return GroupNode::Make(field.name, repetition, fields, /*logical_type=*/nullptr, id);
    }
  }
  std::unreachable();
}

}  // namespace

std::shared_ptr<GroupNode> ToParquet(const Schema& schema) {
  parquet::schema::NodeVector nodes;
  nodes.reserve(schema.fields.size());
  for (const Field& field : schema.fields) nodes.push_back(ToNode(field));
  return std::static_pointer_cast<GroupNode>(GroupNode::Make("table", Repetition::REQUIRED, nodes));
}

bool IsStoredAsPrescribed(const Field& field, const parquet::SchemaDescriptor& file, int leaf) {
  const parquet::ColumnDescriptor& stored = *file.Column(leaf);
  const auto prescribed = std::static_pointer_cast<parquet::schema::PrimitiveNode>(ToNode(field));
  return file.GetColumnRoot(leaf)->is_primitive() && stored.max_repetition_level() == 0 &&
         stored.physical_type() == prescribed->physical_type() &&
         stored.logical_type()->Equals(*prescribed->logical_type());
}

const Schema& PositionDeleteSchema() {
  static const Schema schema{
      .fields = {{"file_path", {TypeKind::kString}, /*required=*/true, FieldId{2147483546}},
                 {"pos", {TypeKind::kLong}, /*required=*/true, FieldId{2147483545}}}};
  return schema;
}

const Field& LeafOf(const Field& field) {
  const Field* leaf = &field;
  while (leaf->type.is_nested()) leaf = &leaf->type.children[0];
  return *leaf;
}

std::vector<Field> PathsOf(const Field& field) {
  if (!field.type.is_nested()) return {field};
  std::vector<Field> paths;
  for (const Field& child : field.type.children) {
    for (Field& path : PathsOf(child)) {
      paths.push_back({field.name,
                       {.kind = field.type.kind, .children = {std::move(path)}},
                       field.required,
                       field.id});
    }
  }
  return paths;
}

bool HasOnPath(const Field& path, TypeKind kind) {
  return path.type.kind == kind ||
         (path.type.is_nested() && HasOnPath(path.type.children[0], kind));
}

}  // namespace headwater::iceberg
