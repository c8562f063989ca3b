#include "codec/arrow_values.h"

#include <arrow/api.h>

#include <bit>

#include "model/cell_text.h"
#include "model/columns.h"

namespace headwater {
namespace {

using Kind = Value::Kind;

void ReadCell(const std::shared_ptr<arrow::ArrayData>& column, int64_t row,
              const Declaration& declared, std::string_view name, Document& document) {
  const auto add = [&](Kind kind, int64_t integer) { document.Add(kind, name).integer = integer; };
  if (column->IsNull(row)) return add(Kind::kNull, 0);
  switch (declared.type.kind) {
    case TypeKind::kBoolean:
      return add(Kind::kBoolean,
                 arrow::bit_util::GetBit(column->buffers[1]->data(), column->offset + row) ? 1 : 0);
    case TypeKind::kInt:
      return add(Kind::kLong, column->GetValues<int32_t>(1)[row]);
    case TypeKind::kLong:
      return add(Kind::kLong, column->GetValues<int64_t>(1)[row]);
    case TypeKind::kFloat:
      return add(Kind::kDouble, std::bit_cast<int64_t>(double{column->GetValues<float>(1)[row]}));
    case TypeKind::kDouble:
      return add(Kind::kDouble, std::bit_cast<int64_t>(column->GetValues<double>(1)[row]));
    case TypeKind::kDate:
      return add(Kind::kDate, column->GetValues<int32_t>(1)[row]);
    case TypeKind::kTime:
      return add(Kind::kTime, column->GetValues<int64_t>(1)[row]);
    case TypeKind::kTimestamp:
      return add(Kind::kTimestamp, column->GetValues<int64_t>(1)[row]);
    case TypeKind::kTimestampTz:
      return add(Kind::kTimestampTz, column->GetValues<int64_t>(1)[row]);
    case TypeKind::kString:
    case TypeKind::kBinary:
      document.Add(declared.type.kind == TypeKind::kString ? Kind::kString : Kind::kBytes, name)
          .text = CellBytes(*column, row);
      return;
    case TypeKind::kDecimal:
    case TypeKind::kUuid: {
      std::string text;
      AppendCellText(*arrow::MakeArray(column), row, text);
      document.Add(declared.type.kind == TypeKind::kUuid ? Kind::kString : Kind::kDigits, name)
          .text = document.Keep(std::move(text));
      return;
    }
    case TypeKind::kList:
      return document.Nest(Kind::kArray, name, [&] {
        const int32_t* const offsets = column->GetValues<int32_t>(1) + row;
        for (int32_t at = offsets[0]; at < offsets[1]; ++at)
          ReadCell(column->child_data[0], at, declared.children[0], {}, document);
      });
    case TypeKind::kStruct:
      return document.Nest(Kind::kObject, name, [&] {
        for (size_t at = 0; at < declared.children.size(); ++at)
          ReadCell(column->child_data[at], column->offset + row, declared.children[at],
                   declared.children[at].name, document);
      });
  }
}

}  // namespace

Value& ReadRow(const arrow::RecordBatch& rows, int64_t row, const Declaration& columns,
               Document& document) {
  document.Clear();
  document.Nest(Kind::kObject, {}, [&] {
    for (size_t at = 0; at < columns.children.size(); ++at)
      ReadCell(rows.column_data()[at], row, columns.children[at], columns.children[at].name,
               document);
  });
  columns.Apply(document.root(), document);
  return document.root();
}

}  // namespace headwater
