#include "codec/respell.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <utility>

#include "base/error.h"

namespace headwater {
namespace {

Value ValueAt(const arrow::Array& cells, int64_t row) {
  if (cells.IsNull(row)) return {};
  if (cells.type_id() == arrow::Type::INT64)
    return {.kind = Value::Kind::kLong, .integer = cells.data()->GetValues<int64_t>(1)[row]};
  return {.kind = Value::Kind::kString,
          .text = static_cast<const arrow::StringArray&>(cells).GetView(row)};
}

}  // namespace

std::shared_ptr<arrow::Array> Respell(const arrow::Array& cells, const Field& field,
                                      const ColumnRules& rules) {
  RowBuilder builder({}, rules);
  GrowingColumn& column = builder.Column(field.name);
  try {
    for (int64_t row = 0; row < cells.length(); ++row)
      builder.AddRow([&] { builder.Set(column, ValueAt(cells, row)); });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    return nullptr;
  }
  ChangeBatch changes;
  std::move(builder).Finish(/*patches=*/false, changes);
  return changes.rows->GetColumnByName(field.name);
}

}  // namespace headwater
