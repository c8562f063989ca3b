#include "derive/rebuild.h"

#include <arrow/api.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "codec/message_decoder.h"
#include "derive/evaluation.h"
#include "derive/replacement.h"
#include "model/columns.h"
#include "sync/shard_state.h"
#include "table/column_change.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

RowSet StoredWithin(Output& output, const TimeRange& range) {
  RowSet all = RowSet::AllOf(output.writer().files());
  if (range.column.empty()) return all;
  const Schema& columns = output.columns();
  RowSet within;
  output.reader().Visit(all, {columns.fields[columns.Find(range.column).value()]},
                        [&](const Batch& times, std::span<const RowLocation> places) {
                          for (const uint32_t row : range.RowsWithin(*times))
                            within.Add(places[row]);
                        });
  return within;
}

// A column goes on under its id if its old values can be read as the new type.
bool GoesOn(const Schema& stored, const Field& wanted) {
  const std::optional<int> known = stored.Find(wanted.name);
  if (!known) return false;
  const Type type = stored.fields[*known].type.Bare();
  return type.is_nested() ? type == wanted.type.Bare() : type.PromotesTo(wanted.type);
}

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

std::vector<uint32_t> TimeRange::RowsWithin(const arrow::RecordBatch& rows) const {
  std::vector<uint32_t> within;
  for (const auto& [row, time] :
       std::views::enumerate(EventTimesOf(*rows.GetColumnByName(column)))) {
    if (time ? time >= from && (!to || time < to) : !to) within.push_back(row);
  }
  return within;
}

Batch TimeRange::Cut(const Batch& rows) const {
  return column.empty() ? rows : Take(rows, RowsWithin(*rows));
}

std::optional<TimeRange> ComputableRange(const Program& program, const Inputs& inputs) {
  TimeRange range;
  for (const auto& [input, column] : std::views::zip(inputs, program.time_columns)) {
    const iceberg::Properties& summary = input->version().snapshot->summary;
    if (!summary.contains(kExpiredKey)) continue;
    if (!column) return std::nullopt;
    const std::string& name = program.columns.fields[*column].name;
    if (!range.column.empty() && range.column != name) return std::nullopt;
    range = {name, std::max(range.from, {FromMicros(std::stoll(summary.at(kExpiredKey)))})};
  }
  return range;
}

void ComputeAll(const DerivedSpec& spec, const Program& program, const Inputs& inputs,
                const TimeRange& range, const std::function<void(const Batch&)>& take) {
  Select select = program.select;
  std::vector<RowSet> rows;
  for (const auto& [table, input] : std::views::zip(select.tables, inputs))
    table.rows = rows.emplace_back(input->all()).size();
  Statement statement(select, DatabaseOptionsFor(spec, spec.threads));
  Evaluate(statement, select, inputs, std::move(rows),
           [&](const Batch& batch) { take(range.Cut(batch)); });
}

Rebuilt Rebuild(const DerivedSpec& spec, const Program& program, const Inputs& inputs,
                TimeRange range, Output& output) {
  const iceberg::Table& table = output.table();
  const Schema& columns = program.columns;
  if (table.current() == nullptr ||
      (!range.column.empty() &&
       !GoesOn(output.columns(), columns.fields[columns.Find(range.column).value()])))
    range = {};
  const RowSet old = StoredWithin(output, range);
  const bool has_columns = HasColumns(table, program);
  if (has_columns && !old.empty() && old.size() <= spec.max_hashed_rows()) {
    Replacement replacement(output, spec);
    replacement.Remove(old);
    ComputeAll(spec, program, inputs, range, std::bind_front(&Replacement::Add, &replacement));
    replacement.Finish();
    return {};
  }

  // With nothing to compare, the rows go straight to files.
  Rebuilt rebuilt{has_columns ? iceberg::MetadataEdit() : EditFor(table, columns), true};
  const Schema schema = rebuilt.edit.schema.value_or(table.schema());
  Staging& staging = output.writer().staging();
  staging.DeleteAt(old);
  FileOptions options = spec.writer.files;
  options.min_parallel_threads = 2;
  DataFileWriter files(table, schema, options,
                       [&](iceberg::DataFile file, auto) { staging.Adopt({std::move(file)}); });
  ComputeAll(spec, program, inputs, range, [&](const Batch& rows) {
    CheckKeysAreSet(columns, *rows);
    if (rows->num_rows() > 0) files.Add(rows, std::vector<uint32_t>(rows->num_rows()));
  });
  files.Flush();
  CheckKeysAreUnique(spec, schema, output);
  return rebuilt;
}

}  // namespace headwater
