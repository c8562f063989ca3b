#include "derive/slice.h"

#include <spdlog/spdlog.h>

#include <format>
#include <ranges>

#include "base/parallel.h"
#include "derive/gathering.h"
#include "derive/keeping.h"
#include "model/columns.h"
#include "table/expiry.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

std::vector<int64_t> OrdinalsOf(const arrow::ArrayData& cells) {
  constexpr int64_t kMicrosPerDay = Duration(std::chrono::days(1)).count();
  constexpr int64_t kMaxDays = INT64_MAX / kMicrosPerDay;
  const bool is_wide = cells.type->byte_width() == sizeof(int64_t);
  const bool is_date = cells.type->id() == arrow::Type::DATE32;
  std::vector<int64_t> ordinals(cells.length, INT64_MAX);
  const bool has_nulls = cells.MayHaveNulls();
  for (int64_t row = 0; row < cells.length; ++row) {
    if (has_nulls && cells.IsNull(row)) continue;
    const int64_t value =
        is_wide ? cells.GetValues<int64_t>(1)[row] : cells.GetValues<int32_t>(1)[row];
    ordinals[row] = is_date ? std::clamp(value, -kMaxDays, kMaxDays) * kMicrosPerDay : value;
  }
  return ordinals;
}

RowSet RowsOfFile(FileNumber file, const roaring::Roaring& rows) {
  RowSet own;
  own.Add(file, rows);
  return own;
}

int64_t RowsLookedUp(const Computation& computation) {
  const std::set<int> roots = RootsOf(computation.program.scope);
  int64_t rows = 0;
  for (const auto& [number, input] : std::views::enumerate(computation.inputs)) {
    if (!roots.contains(static_cast<int>(number))) rows += input->files().live_row_count();
  }
  return rows;
}

}  // namespace

std::vector<uint32_t> Slice::RowsWithin(const arrow::RecordBatch& rows) const {
  std::vector<uint32_t> within;
  for (const auto& [row, value] :
       std::views::enumerate(OrdinalsOf(*rows.GetColumnByName(column)->data()))) {
    if (value >= from && (!to || value < to)) within.push_back(row);
  }
  return within;
}

Batch Slice::Cut(const Batch& rows) const {
  if (column.empty()) return rows;
  const std::vector<uint32_t> within = RowsWithin(*rows);
  return std::ssize(within) == rows->num_rows() ? rows : Take(rows, within);
}

std::optional<Slice> ComputableSlice(const Computation& computation) {
  const Program& program = computation.program;
  Slice slice;
  for (const auto& [input, column] : std::views::zip(computation.inputs, program.time_columns)) {
    const int64_t dropped_before = NumberProperty(*input->version().table, kDroppedProperty);
    if (dropped_before == 0) continue;
    if (!column) return std::nullopt;
    const std::string& name = program.columns.fields[*column].name;
    if (!slice.column.empty() && slice.column != name) return std::nullopt;
    slice = {name, std::max(slice.from, dropped_before)};
  }
  return slice;
}

const Slicer::Span& Slicer::SpanOf(const std::string& name,
                                   const std::function<NextBatch()>& read_values) {
  std::unique_lock lock(mutex_);
  if (const auto known = spans_.find(name); known != spans_.end()) return known->second;
  lock.unlock();
  Span span;
  const NextBatch next = read_values();
  while (const Batch values = next()) {
    const auto [least, most] = std::ranges::minmax(OrdinalsOf(*values->column_data(0)));
    span = {std::min(span.least, least), std::max(span.most, most)};
  }
  lock.lock();
  return spans_[name] = span;
}

RowSet Slicer::StoredWithin(const Slice& slice, Output& output) {
  const FileSet& files = output.writer().files();
  RowSet all = RowSet::AllOf(files);
  if (slice.column.empty()) return all;
  const Schema& columns = output.columns();
  const std::vector fields = {columns.fields[columns.Find(slice.column).value()]};
  const int threads = computation_.spec.threads;
  std::vector<RowSet> found(threads);
  OnThreads(threads, [&](int thread) {
    RowSet& within = found[thread];
    for (const RowSet own = all.Part(thread, threads); const auto& [file, live] : own.files()) {
      const RowSet rows = RowsOfFile(file, live);
      const Span& span = SpanOf(std::format("{} {}", slice.column, files[file].path),
                                [&] { return output.reader().Scan(rows, fields); });
      if (span.least >= slice.from && (!slice.to || span.most < slice.to)) {
        within |= rows;
      } else if (span.Meets(slice)) {
        output.reader().Visit(rows, fields, [&](const Batch& values, auto places) {
          for (const uint32_t row : slice.RowsWithin(*values)) within.Add(places[row]);
        });
      }
    }
  });
  for (const RowSet& own : found | std::views::drop(1)) found.front() |= own;
  return found.front();
}

// A table that is not much larger than the piece is quicker to read than to search.
std::vector<RowSet> Slicer::WithLookups(std::vector<RowSet> roots, int64_t size) const {
  const Scope& scope = computation_.program.scope;
  const std::set<int> root_inputs = RootsOf(scope);
  std::vector<RowSet> rows = AllOf(computation_.inputs);
  for (const int input : root_inputs) rows[input] = roots[input];
  if (scope.is_closed &&
      std::ranges::all_of(rows, [&](const RowSet& own) { return own.size() <= 2 * size; }))
    return rows;
  Gathering gathering(scope, computation_.inputs);
  gathering.GatherFrom(roots);
  return gathering.Now();
}

Piece Slicer::Whole(const Slice& slice, Output& output) {
  return {slice, AllOf(computation_.inputs), StoredWithin(slice, output)};
}

Piece Slicer::Computable(Output& output) {
  const std::optional<Slice> slice = ComputableSlice(computation_);
  if (!slice && output.table().current() != nullptr)
    spdlog::warn("{}: it now counts only the events that `retain` has left",
                 computation_.spec.name);
  if (!slice || slice->column.empty()) return Whole({}, output);

  const Schema& had = output.columns();
  const Schema& wanted = computation_.program.columns;
  const bool has_time = GoesOn(had, wanted.fields[wanted.Find(slice->column).value()]);
  const bool has_older_rows = std::ranges::any_of(had.fields, [&](const Field& field) {
    return (has_time ? field.name == slice->column : IsTime(field.type)) &&
           !StoredWithin({field.name, INT64_MIN, slice->from}, output).empty();
  });
  if (!has_older_rows) return Whole({}, output);
  // A column that goes while another comes may be a renamed one.
  const bool gains =
      std::ranges::any_of(wanted.fields, [&](const Field& field) { return !GoesOn(had, field); });
  for (const Field& field : had.fields) {
    const std::optional<int> same = wanted.Find(field.name);
    if (has_time && (same ? GoesOn(had, wanted.fields[*same]) : !gains)) continue;
    if (!has_time && !IsTime(field.type)) continue;
    throw Error(ErrorKind::kInput,
                std::format("its oldest rows came of events that `retain` has dropped, and would "
                            "lose their \"{}\"",
                            field.name),
                "Keep that column's name and type, and remove columns in a change of their own. "
                "Or give the new SQL to a new table.");
  }
  return Whole(*slice, output);
}

Piece Slicer::First(Slice slice, Output& output) {
  const Program& program = computation_.program;
  const std::string column = program.slicing ? program.columns.fields[*program.slicing].name : "";
  if (column.empty() || (!slice.column.empty() && slice.column != column))
    return Whole(slice, output);
  slice.column = column;

  struct File {
    int64_t least;
    int input;
    RowSet rows;
  };
  std::vector<File> files;
  for (const Scope::Term& term : program.scope.traced.at(*program.slicing)) {
    const int number = program.scope.nodes[term.node];
    Input& input = *computation_.inputs[number];
    KeyHasher& key = input.HasherOf(term.key);
    for (const RowSet all = input.all(); const auto& [file, live] : all.files()) {
      RowSet rows = RowsOfFile(file, live);
      const Span& span = SpanOf(std::format("{} {}", term.node, input.files()[file].path), [&] {
        return [&key, next = input.reader().Scan(rows, key.fields())] {
          const Batch cells = next();
          return cells ? key.Values(cells) : nullptr;
        };
      });
      if (span.Meets(slice)) files.push_back({span.least, number, std::move(rows)});
    }
  }
  std::ranges::sort(files, {}, &File::least);

  // Each piece may read all that is looked up, and so should be no smaller. It has at least as many
  // new rows as rows that an earlier piece has read.
  const int64_t most = computation_.spec.max_hashed_rows();
  const int64_t wanted = std::clamp(RowsLookedUp(computation_), most / 4, most);
  std::vector<RowSet> roots(computation_.inputs.size());
  int64_t again = 0;
  int64_t anew = 0;
  int64_t last = slice.from;
  for (const File& file : files) {
    const bool is_full = anew >= wanted || again + anew + file.rows.size() > most;
    if (is_full && anew > 0 && anew >= again && file.least > last) {
      slice.to = file.least;
      break;
    }
    (file.least < slice.from ? again : anew) += file.rows.size();
    last = std::max(last, file.least);
    roots[file.input] |= file.rows;
  }
  return {slice, WithLookups(std::move(roots), std::max(wanted, again + anew)),
          StoredWithin(slice, output)};
}

}  // namespace headwater
