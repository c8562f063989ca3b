#include "derive/comparison.h"

#include <arrow/api.h>

#include <format>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"
#include "model/columns.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

// Gives how many rows are missing, extra and different, and then the columns that tell which.
std::string ComparingSql(const Schema& columns, const std::vector<int>& shown) {
  std::vector<std::string> exact;
  std::vector<std::string> drifts = {"false"};
  for (const auto& [at, field] : std::views::enumerate(columns.fields)) {
    const TypeKind kind = field.type.kind;
    if (kind != TypeKind::kFloat && kind != TypeKind::kDouble) {
      exact.push_back(std::format("c{}", at));
      continue;
    }
    exact.push_back(std::format("if(isfinite(c{0}), 0, c{0})", at));
    drifts.push_back(
        std::format("abs(sum(side * c{0}::double) filter (isfinite(c{0}))) > {1} * "
                    "sum(greatest(abs(c{0}::double), 1)) "
                    "filter (isfinite(c{0}))",
                    at, kind == TypeKind::kFloat ? "1e-5" : "1e-9"));
  }
  std::vector<std::string> firsts;
  std::vector<std::string> names;
  for (const int at : shown) {
    firsts.push_back(std::format("first(c{0}) as k{0}", at));
    names.push_back(std::format("k{}", at));
  }
  std::string rows = std::format(
      "select greatest(sum(side), 0)::bigint as missing, greatest(-sum(side), 0)::bigint as extra, "
      "(sum(side) = 0)::bigint as different, {} from (select 1 as side, * from computed union all "
      "select -1, * from stored) group by {} having sum(side) <> 0 or {}",
      Joined(firsts), Joined(exact), Joined(drifts, " or "));
  if (columns.key.empty()) return rows;
  return std::format(
      "select greatest(sum(missing) - sum(extra), 0)::bigint, greatest(sum(extra) - sum(missing), "
      "0)::bigint, "
      "(sum(different) + least(sum(missing), sum(extra)))::bigint, {0} from ({1}) group by {0}",
      Joined(names), rows);
}

// Reads once, and only the columns that are asked for.
Statement::Rows Once(NextBatch next) {
  return [next = std::move(next)](size_t, size_t, std::span<const int> columns) {
    return [next, wanted = std::vector(columns.begin(), columns.end())] {
      const Batch rows = next();
      return rows ? Ok(rows->SelectColumns(wanted)) : nullptr;
    };
  };
}

[[noreturn]] void Refuse(const char* cause) {
  throw Error(ErrorKind::kInput, cause, "Bring it up to date with: headwater run --once");
}

DerivedState StateOf(const iceberg::Table& table) {
  std::optional<DerivedState> state = DerivedState::Read(table, table.current());
  if (!state) Refuse("it has not been computed yet");
  return *std::move(state);
}

std::vector<Version> OriginsOf(const DerivedSpec& spec, const DerivedState& state) {
  std::vector<Version> versions = LoadNewest(spec.inputs);
  for (const auto& [input, version] : std::views::zip(spec.inputs, versions)) {
    const auto origin = state.origins.find(input.name.ToString());
    if (origin == state.origins.end()) Refuse("it was computed from other inputs");
    version.snapshot = version.table->Find(origin->second.snapshot);
    if (version.snapshot == nullptr) Refuse("a snapshot that it was computed from is gone");
  }
  return versions;
}

// Has the evaluator find all the rows that it is to pass over.
void SetAsideFailures(Evaluator& evaluator, const std::vector<RowSet>& rows) {
  try {
    evaluator.Run(rows, {});
  } catch (const RowsSetAside&) {
    SetAsideFailures(evaluator, rows);
  }
}

}  // namespace

Computed::Computed(const DerivedSpec& spec, iceberg::Table stored, const std::stop_token& stop)
    : table(std::move(stored)), computation(spec, OriginsOf(spec, StateOf(table)), pool, stop) {
  const Program& program = computation.program;
  if (!StateOf(table).fingerprint.Agrees(program.fingerprint) || !HasColumns(table, program))
    Refuse("its SQL or its inputs' columns have changed since it was computed");
}

Comparison Compare(Computed& computed, const Slice& slice) {
  const DerivedSpec& spec = computed.computation.spec;
  const Schema columns = ColumnsOf(computed.table);
  const std::vector<int> shown = IdentityOf(columns);
  Comparison found{.key = {KeyFields({columns.fields, shown})}};
  Schema numbered = columns;
  for (const auto& [at, field] : std::views::enumerate(numbered.fields))
    field.name = std::format("c{}", at);

  const FileSet files(computed.table, computed.table.current());
  const RowSet all = RowSet::AllOf(files);
  const std::vector<RowSet> inputs = AllOf(computed.computation.inputs);
  Evaluator evaluator = BulkEvaluator(computed.computation, inputs,
                                      {computed.table, files, all, /*are_current=*/true});
  if (spec.derivation.rejects) SetAsideFailures(evaluator, inputs);
  const NextBatch fresh = evaluator.Start(inputs);
  RowSetReader reader(computed.table.store(), files);
  const NextBatch stored = reader.Scan(all, columns.fields);

  Statement comparing(
      {.sql = {.text = ComparingSql(columns, shown)},
       .tables = {{{"main", "computed"}, numbered}, {{"main", "stored"}, numbered}}},
      DatabaseOptionsFor(spec, 1));
  const auto within = [&slice](const NextBatch& next, int64_t& count) {
    return Once([&] {
      Batch rows = next();
      if (rows) count += (rows = slice.Cut(rows))->num_rows();
      return rows;
    });
  };
  int64_t stored_rows = 0;
  const NextBatch next =
      comparing.Run({within(fresh, found.verdict.compared), within(stored, stored_rows)});
  while (const Batch rows = next()) {
    using enum Verdict::Difference;
    const auto keys = arrow::RecordBatch::Make(
        ToArrow(found.key), rows->num_rows(),
        arrow::ArrayVector(rows->columns().begin() + 3, rows->columns().end()));
    for (const auto difference : {kMissing, kExtra, kDifferent}) {
      const arrow::Int64Array counts(rows->column_data(std::to_underlying(difference)));
      std::vector<uint32_t> which;
      for (uint32_t row = 0; row < counts.length(); ++row)
        which.insert(which.end(), counts.Value(row), row);
      found.verdict.Add(difference, Take(keys, which));
    }
  }
  return found;
}

}  // namespace headwater
