#include "iceberg/parquet_fields.h"

#include <arrow/api.h>
#include <arrow/compute/cast.h>
#include <parquet/exception.h>

#include <format>
#include <utility>

#include "base/arrow_status.h"
#include "model/columns.h"

namespace headwater::iceberg {
namespace {

[[noreturn]] void ThrowWrongType(const Field& field) {
  throw parquet::ParquetException(
      std::format("column \"{}\" does not hold {}", field.name, field.type.ToString()));
}

// The field was promoted, or the file's writer prefers another of Arrow's layouts.
std::shared_ptr<arrow::Array> Cast(const Field& field, const arrow::Array& values,
                                   const std::shared_ptr<arrow::DataType>& type) {
  UseArrowCompute();
  auto cast = arrow::compute::Cast(values, type);
  if (!cast.ok()) ThrowWrongType(field);  // The status may quote a cell.
  return *std::move(cast);
}

bool Is(const arrow::Field& stored, FieldId id) {
  return stored.HasMetadata() && stored.metadata()->Get("PARQUET:field_id").ValueOr("") ==
                                     std::to_string(std::to_underlying(id));
}

}  // namespace

std::shared_ptr<arrow::Array> AsField(const Field& field, const arrow::ArrayVector& parts) {
  const auto type = ToArrow(field.type);
  const arrow::Array& first = *parts.front();
  if (!field.type.is_nested())
    return first.type()->Equals(type) ? parts.front() : Cast(field, first, type);
  if (first.type_id() != type->id()) {
    if (field.type.kind != TypeKind::kList || !arrow::is_list(first.type_id()))
      ThrowWrongType(field);
    arrow::ArrayVector lists;
    for (const auto& part : parts)
      lists.push_back(Cast(field, *part, arrow::list(part->type()->field(0))));
    return AsField(field, lists);
  }

  const auto whole = first.data()->Copy();
  whole->type = type;
  whole->child_data.clear();
  for (const Field& child : field.type.children) {
    arrow::ArrayVector inner;
    for (const auto& part : parts) {
      for (int at = 0; at < part->num_fields(); ++at) {
        if (field.type.kind == TypeKind::kList || Is(*part->type()->field(at), child.id))
          inner.push_back(arrow::MakeArray(part->data()->child_data[at]));
      }
    }
    whole->child_data.push_back(
        (inner.empty()
             ? Ok(arrow::MakeArrayOfNull(ToArrow(child.type), first.offset() + first.length()))
             : AsField(child, inner))
            ->data());
  }
  return arrow::MakeArray(whole);
}

}  // namespace headwater::iceberg
