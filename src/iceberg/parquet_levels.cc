#include "iceberg/parquet_levels.h"

#include <arrow/api.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "iceberg/parquet_schema.h"

namespace headwater::iceberg {
namespace {

// `depth` counts the lists around the cell, and `definition` is the level that they reach.
void AppendCell(const Field& field, const arrow::ArrayData& column, int64_t row, int depth,
                int definition, int repetition, LeveledValues& out) {
  if (column.IsNull(row)) {
    Assert(!field.required, "a required field has no nulls");
  } else {
    if (!field.required) ++definition;
    if (field.type.kind == TypeKind::kStruct) {
      AppendCell(field.type.children[0], *column.child_data[0], column.offset + row, depth,
                 definition, repetition, out);
      return;
    }
    if (field.type.kind == TypeKind::kList) {
      const int32_t begin = column.GetValues<int32_t>(1)[row];
      const int32_t end = column.GetValues<int32_t>(1)[row + 1];
      const Field& inner = field.type.children[0];
      const arrow::ArrayData& elements = *column.child_data[0];
      const bool are_alike = !inner.type.is_nested() && !elements.MayHaveNulls();
      const int32_t unlike_end = are_alike ? std::min(begin + 1, end) : end;
      for (int32_t element = begin; element < unlike_end; ++element) {
        AppendCell(inner, elements, element, depth + 1, definition + 1,
                   element == begin ? repetition : depth + 1, out);
      }
      if (unlike_end < end) {
        out.definitions.insert(out.definitions.end(), end - unlike_end, out.definitions.back());
        out.repetitions.insert(out.repetitions.end(), end - unlike_end,
                               static_cast<int16_t>(depth + 1));
      }
      if (begin < end) return;
    }
  }
  out.definitions.push_back(static_cast<int16_t>(definition));
  out.repetitions.push_back(static_cast<int16_t>(repetition));
}

// With no list on the path, a row's level is the number of optional fields that it has a value of.
void CountDefinitions(const Field& field, const arrow::Array& column, LeveledValues& out) {
  if (!field.required) {
    const int64_t rows = column.length();
    out.definitions.resize(rows);
    for (int16_t& level : out.definitions) ++level;
    if (column.null_count() > 0) {
      const uint8_t* valid = column.null_bitmap_data();
      for (int64_t row = 0; row < rows; ++row)
        out.definitions[row] -= arrow::bit_util::GetBit(valid, column.offset() + row) ? 0 : 1;
    }
  }
  if (field.type.kind != TypeKind::kStruct) return;
  CountDefinitions(field.type.children[0],
                   *Ok(static_cast<const arrow::StructArray&>(column).GetFlattenedField(0)), out);
}

}  // namespace

LeveledValues ToLevels(const Field& path, std::shared_ptr<arrow::Array> column) {
  LeveledValues out;
  if (HasOnPath(path, TypeKind::kList)) {
    const int64_t rows = column->length();
    out.definitions.reserve(rows);
    out.repetitions.reserve(rows);
    for (int64_t row = 0; row < rows; ++row) AppendCell(path, *column->data(), row, 0, 0, 0, out);
  } else {
    CountDefinitions(path, *column, out);
  }
  out.values = LeafValues(path, std::move(column));
  return out;
}

std::shared_ptr<arrow::Array> LeafValues(const Field& path, std::shared_ptr<arrow::Array> column) {
  if (!path.type.is_nested()) return column;
  return LeafValues(path.type.children[0],
                    Ok(path.type.kind == TypeKind::kList
                           ? static_cast<const arrow::ListArray&>(*column).Flatten()
                           : static_cast<const arrow::StructArray&>(*column).GetFlattenedField(0)));
}

std::shared_ptr<arrow::ArrayData> Narrow(const Field& path,
                                         const std::shared_ptr<arrow::ArrayData>& column) {
  if (!path.type.is_nested()) return column;
  const Field& child = path.type.children[0];
  const int at =
      path.type.kind == TypeKind::kList
          ? 0
          : static_cast<const arrow::StructType&>(*column->type).GetFieldIndex(child.name);
  auto narrow = arrow::ArrayData::Make(ToArrow(path.type), column->length, column->buffers,
                                       column->null_count, column->offset);
  narrow->child_data = {Narrow(child, column->child_data[at])};
  return narrow;
}

}  // namespace headwater::iceberg
