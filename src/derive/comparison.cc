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
  const std::string rows = std::format(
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

}  // namespace

Computed::Computed(const DerivedSpec& spec, iceberg::Table stored, const std::stop_token& stop)
    : table(std::move(stored)) {
  const std::optional<DerivedState> state = DerivedState::Read(table, table.current());
  const auto refuse = [](const char* cause) {
    throw Error(ErrorKind::kInput, cause, "Bring it up to date with: headwater run --once");
  };
  if (!state) refuse("it has not been computed yet");
  std::vector<Version> versions;
  std::vector<InputLayout> layouts;
  for (const InputSpec& input : spec.inputs) {
    std::optional<iceberg::Table> loaded = iceberg::Table::Load(input.catalog);
    const auto origin = state.value().origins.find(input.name.ToString());
    if (!loaded || origin == state->origins.end()) refuse("it was computed from other inputs");
    Version& version =
        versions.emplace_back(std::make_shared<const iceberg::Table>(std::move(loaded.value())));
    version.snapshot = version.table->Find(origin->second.snapshot);
    if (version.snapshot == nullptr) refuse("a snapshot that it was computed from is gone");
    layouts.push_back(InputLayout::Of(*version.table));
  }
  program = Program::Compile(spec, layouts);
  if (!state.value().fingerprint.Agrees(program.fingerprint) || !HasColumns(table, program))
    refuse("its SQL or its inputs' columns have changed since it was computed");
  for (const auto& [version, seen] : std::views::zip(versions, program.select.tables))
    inputs.push_back(std::make_unique<Input>(version, seen.columns, spec, pool, stop));
  std::error_code ignored;
  std::filesystem::create_directories(spec.cache_folder(), ignored);
}

Comparison Compare(const DerivedSpec& spec, const Computed& computed, const TimeRange& range) {
  const Schema columns = ColumnsOf(computed.table);
  const std::vector<int> shown = IdentityOf(columns);
  Comparison found{.key = {KeyFields({columns.fields, shown})}};
  Schema numbered = columns;
  for (const auto& [at, field] : std::views::enumerate(numbered.fields))
    field.name = std::format("c{}", at);

  Statement statement(computed.program.select, DatabaseOptionsFor(spec, spec.threads));
  const NextBatch fresh = statement.Run(ReadAll(computed.inputs));
  const FileSet files(computed.table, computed.table.current());
  RowSetReader reader(computed.table.store(), files);
  const NextBatch stored = reader.Scan(RowSet::AllOf(files), columns.fields);

  Statement comparing(
      {.sql = {.text = ComparingSql(columns, shown)},
       .tables = {{{"main", "computed"}, numbered}, {{"main", "stored"}, numbered}}},
      DatabaseOptionsFor(spec, 1));
  const auto within = [&range](const NextBatch& next, int64_t& count) {
    return Once([&] {
      Batch rows = next();
      if (rows) count += (rows = range.Cut(rows))->num_rows();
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
