#include "table/recast.h"

#include <arrow/api.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/arrow_status.h"
#include "table/cell_orders.h"
#include "table/own_state.h"
#include "table/row_lineage.h"

namespace headwater {
namespace {

using Column = std::shared_ptr<arrow::Array>;

// Nothing if a value does not fit.
std::optional<std::vector<FileNumber>> FilesWithValues(const TableWriter& writer,
                                                       const Field& field, const CastColumn& cast) {
  std::vector<FileNumber> found;
  for (const FileNumber number : writer.files().numbers()) {
    const FileSet::File& file = writer.files()[number];
    bool has_values = false;
    const NextBatch next = ScanFile(writer.table().store(), file.path, {&field, 1}, file.deleted);
    while (const auto rows = next()) {
      if (!cast(rows->column(0))) return std::nullopt;
      has_values |= rows->column(0)->null_count() < rows->num_rows();
    }
    if (has_values) found.push_back(number);
  }
  return found;
}

Column Renumbered(const arrow::BinaryArray& orders, FieldId from, FieldId to) {
  arrow::BinaryBuilder builder;
  for (const std::optional<std::string_view> stored : orders) {
    CellOrders cells = CellOrders::Decode(0, stored);
    if (const auto cell = cells.cells.extract(from)) cells.cells[to] = cell.mapped();
    const std::optional<std::string> encoded = cells.Encode();
    Ok(encoded ? builder.Append(*encoded) : builder.AppendNull());
  }
  return Ok(builder.Finish());
}

}  // namespace

bool Recast(TableWriter& writer, int column, const Type& type, const CastColumn& cast) {
  const iceberg::Table& table = writer.table();
  const Schema before = table.schema();
  const Field& old = before.fields[column];
  const auto files = FilesWithValues(writer, old, cast);
  if (!files) return false;
  Schema after = before;
  const Field fresh = after.fields[column] =
      iceberg::AssignFieldIds({{{old.name, type}}}, table.last_field_id()).fields.front();

  const bool ordered = !TableRules::Of(table.properties()).order_by.empty();
  std::optional<RowLineage> lineage;
  for (const FileNumber number : *files) {
    if (!lineage) lineage.emplace(table);
    // The commit's own snapshot has the old schema, so the files keep the old column too.
    Schema both = lineage->schema();
    both.fields[column] = fresh;
    both.fields.emplace_back(old).name = std::format("_former_{}", std::to_underlying(old.id));

    const FileSet::File& file = writer.files()[number];
    FileOptions options = writer.options().files;
    if (!HasOnlyOurRows(file.path)) options.ending = kMixedEnding;
    std::vector<iceberg::DataFile> written;
    DataFileWriter output(table, both, options, [&](iceberg::DataFile made, auto) {
      written.push_back(std::move(made));
    });
    const NextBatch next = lineage->Scan(file);
    while (const auto rows = next()) {
      arrow::ArrayVector columns = rows->columns();
      columns.push_back(std::exchange(columns[column], cast(rows->column(column))));
      if (ordered) {
        Column& orders = columns[before.Find(kOrderColumn).value()];
        orders = Renumbered(arrow::BinaryArray(orders->data()), old.id, fresh.id);
      }
      output.Add(arrow::RecordBatch::Make(ToArrow(both), rows->num_rows(), std::move(columns)),
                 std::vector<uint32_t>(rows->num_rows()));
    }
    output.Flush();
    writer.staging().ReplaceFile(number, std::move(written));
  }
  writer.Commit([&](const iceberg::Table&) { return iceberg::MetadataEdit{.schema = after}; });
  return true;
}

}  // namespace headwater
