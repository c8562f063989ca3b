#include "iceberg/parquet_levels.h"

#include <arrow/api.h>

#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"

namespace headwater::iceberg {
namespace {

// `depth` counts the lists around the cell, and `definition` is the level that they reach.
void AppendCell(const Field& field, const arrow::Array& column, int64_t row, int depth,
                int definition, int repetition, LeveledValues& out) {
  if (column.IsNull(row)) {
    Assert(!field.required, "a required field has no nulls");
  } else {
    if (!field.required) ++definition;
    if (field.type.kind == TypeKind::kList) {
      const auto& lists = static_cast<const arrow::ListArray&>(column);
      const int64_t begin = lists.value_offset(row);
      const int64_t end = begin + lists.value_length(row);
      for (int64_t element = begin; element < end; ++element) {
        AppendCell(field.type.children[0], *lists.values(), element, depth + 1, definition + 1,
                   element == begin ? repetition : depth + 1, out);
      }
      if (begin < end) return;
    }
  }
  out.definitions.push_back(static_cast<int16_t>(definition));
  out.repetitions.push_back(static_cast<int16_t>(repetition));
}

}  // namespace

LeveledValues ToLevels(const Field& field, std::shared_ptr<arrow::Array> column) {
  LeveledValues out;
  const int64_t rows = column->length();
  if (field.type.kind == TypeKind::kList) {
    out.definitions.reserve(rows);
    out.repetitions.reserve(rows);
    for (int64_t row = 0; row < rows; ++row) AppendCell(field, *column, row, 0, 0, 0, out);
    while (column->type_id() == arrow::Type::LIST) {
      column = Ok(static_cast<const arrow::ListArray&>(*column).Flatten());
    }
  } else if (!field.required) {
    out.definitions.assign(rows, 1);
    if (column->null_count() > 0) {
      const uint8_t* valid = column->null_bitmap_data();
      for (int64_t row = 0; row < rows; ++row) {
        out.definitions[row] = arrow::bit_util::GetBit(valid, column->offset() + row);
      }
    }
  }
  out.values = std::move(column);
  return out;
}

}  // namespace headwater::iceberg
