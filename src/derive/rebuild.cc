#include "derive/rebuild.h"

#include <arrow/api.h>

#include <algorithm>
#include <future>
#include <ranges>
#include <utility>

#include "derive/replacement.h"
#include "table/column_change.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

iceberg::MetadataEdit EditFor(const iceberg::Table& table, const Schema& columns) {
  ColumnChange change{columns};
  for (const Field& field : columns.fields)
    change.former_names.push_back(GoesOn(table.schema(), field) ? field.name : "");
  iceberg::MetadataEdit edit = ChangeColumns(table, change);
  edit.properties.erase(kRekeyedProperty);
  return edit;
}

void CheckKeysAreUnique(const DerivedSpec& spec, const Schema& schema, Output& output) {
  if (schema.key.empty()) return;
  const std::vector<Field> key = KeyFields(schema);
  const RowSet all = RowSet::AllOf(output.writer().files());
  Statement twins({.sql = {.text = "select * from keys group by all having count(*) > 1 limit 1"},
                   .tables = {{{"main", "keys"}, {key}, all.size()}}},
                  DatabaseOptionsFor(spec, spec.threads));
  const Batch twin = twins.RunWhole({[&](size_t part, size_t parts, std::span<const int> columns) {
    return output.reader().Scan(all.Part(part, parts),
                                KeyFields({key, {columns.begin(), columns.end()}}));
  }});
  if (twin->num_rows() > 0) throw BadKey(schema, *twin);
}

}  // namespace

Evaluator BulkEvaluator(Computation& computation, const std::vector<RowSet>& rows,
                        const StoredRows& stored) {
  Select select = computation.program.select;
  for (const auto& [table, own] : std::views::zip(select.tables, rows)) table.rows = own.size();
  Statement::Rows kept = KeepLookedUp(computation.program, stored, select);
  return {computation, select, computation.spec.threads, std::move(kept)};
}

Rebuilt Rebuild(Computation& computation, const Piece& piece, bool is_current, Output& output) {
  const DerivedSpec& spec = computation.spec;
  const iceberg::Table& table = output.table();
  const Schema& columns = computation.program.columns;
  const RowSet& old = piece.stored;
  RowSet kept = old;
  if (!is_current) kept -= StaleRows(computation, output);
  Evaluator evaluator =
      BulkEvaluator(computation, piece.inputs, {table, output.writer().files(), kept, is_current});
  const bool has_columns = HasColumns(table, computation.program);
  Rebuilt rebuilt{has_columns ? iceberg::MetadataEdit() : EditFor(table, columns), !has_columns};
  const Schema schema = rebuilt.edit.schema.value_or(table.schema());
  Replacement replacement(output, spec, has_columns ? std::nullopt : std::optional(schema));
  replacement.Remove(old);
  std::future<void> prepared = std::async(std::launch::async, &Replacement::Prepare, &replacement);
  evaluator.Run(piece.inputs, [&](const Batch& rows) { replacement.Add(piece.slice.Cut(rows)); });
  prepared.get();
  replacement.Finish();
  if (!has_columns) CheckKeysAreUnique(spec, schema, output);
  return rebuilt;
}

}  // namespace headwater
