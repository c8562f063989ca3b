#include "app/yson_rows.h"

#include <arrow/api.h>

#include "app/cell_text.h"
#include "base/arrow_status.h"
#include "codec/yson.h"
#include "model/columns.h"

namespace headwater::app {
namespace {

void Write(const arrow::Array& column, int64_t row, yson::Writer& out) {
  using Id = arrow::Type;
  const Id::type id = column.type_id();
  if (column.IsNull(row)) return out.Mark("#");
  if (id == Id::BOOL)
    return out.Boolean(static_cast<const arrow::BooleanArray&>(column).Value(row));
  if (id == Id::FLOAT) return out.Double(column.data()->GetValues<float>(1)[row]);
  if (id == Id::DOUBLE) return out.Double(column.data()->GetValues<double>(1)[row]);
  if (id == Id::STRING || id == Id::BINARY) return out.String(CellBytes(*column.data(), row));
  if (arrow::is_signed_integer(id)) return out.Long(std::stoll(*CellText(column, row)));
  if (arrow::is_unsigned_integer(id)) return out.Unsigned(std::stoull(*CellText(column, row)));
  if (id == Id::LIST || id == Id::MAP) {
    const auto& lists = static_cast<const arrow::ListArray&>(column);
    out.Mark("[");
    for (int64_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) {
      Write(*lists.values(), at, out);
      out.Mark(";");
    }
    return out.Mark("]");
  }
  if (id != Id::STRUCT) return out.String(*CellText(column, row));
  out.Mark("{");
  for (int at = 0; at < column.num_fields(); ++at) {
    out.String(column.type()->field(at)->name());
    out.Mark("=");
    Write(*static_cast<const arrow::StructArray&>(column).field(at), row, out);
    out.Mark(";");
  }
  out.Mark("}");
}

}  // namespace

std::string ToYson(const arrow::RecordBatch& rows, bool binary) {
  const auto maps = Ok(rows.ToStructArray());
  yson::Writer out(binary);
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    Write(*maps, row, out);
    out.Mark(binary ? ";" : ";\n");
  }
  return out.Take();
}

}  // namespace headwater::app
