#include "derive/keeping.h"

#include <format>
#include <ranges>

#include "table/definition.h"

namespace headwater {
namespace {

// It needs no FileSet, whose writer goes on while DuckDB reads.
Statement::Rows Detached(const StoredRows& stored, const std::vector<Field>& fields) {
  auto files = std::make_shared<std::vector<std::pair<FileSet::File, roaring::Roaring>>>();
  for (const auto& [file, rows] : stored.rows.files())
    files->emplace_back(stored.files[file], rows);
  return [files, fields, store = stored.table.store()](size_t part, size_t parts,
                                                       std::span<const int> columns) {
    return [=, wanted = KeyFields({fields, {columns.begin(), columns.end()}}),
            next = NextBatch()]() mutable -> std::shared_ptr<arrow::RecordBatch> {
      for (;; part += parts) {
        if (auto rows = next ? next() : nullptr) return rows;
        if (part >= files->size()) return nullptr;
        next = ScanRows(store, files->at(part).first, wanted, files->at(part).second);
      }
    };
  };
}

}  // namespace

bool GoesOn(const Schema& stored, const Field& wanted) {
  const std::optional<int> known = stored.Find(wanted.name);
  if (!known) return false;
  const Type type = stored.fields[*known].type.Bare();
  return type.is_nested() ? type == wanted.type.Bare() : type.PromotesTo(wanted.type);
}

std::vector<KeyHash> GoneIdentities(const Computation& computation) {
  const Program::Keeping& keeping = computation.program.keeping.value();
  std::vector<KeyHash> gone;
  computation.inputs[keeping.root]->Hash(keeping.of_root, {}, Input::Gone::kToo,
                                         KeyHasher::Nulls::kLeftOut,
                                         [&](const std::vector<KeyHash>& hashes) {
                                           std::ranges::copy(hashes, std::back_inserter(gone));
                                         });
  SortDistinct(gone);
  return gone;
}

RowSet StaleRows(const Computation& computation, Output& output) {
  const Program& program = computation.program;
  if (!program.keeping) return {};
  std::vector<int> columns;
  for (const Field& field : KeyFields({program.columns.fields, program.keeping->identity})) {
    if (!GoesOn(output.columns(), field)) return {};
    columns.push_back(output.columns().Find(field.name).value());
  }
  RowSet stale;
  for (const Index::Match& match : output.Find(columns, GoneIdentities(computation)))
    stale.Add(match.location);
  return stale;
}

Statement::Rows KeepLookedUp(const Program& program, const StoredRows& stored, Select& select) {
  const Schema had = ColumnsOf(stored.table);
  const Schema& columns = program.columns;
  const std::vector<Field> key = KeyFields(columns);
  if (!program.keeping || !std::ranges::all_of(key, std::bind_front(GoesOn, std::cref(had))) ||
      !std::ranges::equal(key, KeyFields(had), {}, &Field::name, &Field::name))
    return {};
  // Where the lookups picked the rows, today's would pick others.
  const bool has_its_rows = stored.are_current && program.keeping->picks_rows;
  std::vector<std::string> equalities;
  equalities.reserve(key.size());
  for (const Field& field : key)
    equalities.push_back(std::format("c.{0} = s.{0}", QuoteIdentifier(field.name)));
  std::vector<std::string> values;
  for (const auto& [at, field] : std::views::enumerate(columns.fields)) {
    const bool is_kept =
        program.keeping->columns.contains(static_cast<int>(at)) && GoesOn(had, field);
    const std::string name = QuoteIdentifier(field.name);
    values.push_back(!is_kept && !has_its_rows
                         ? "c." + name
                         : std::format("if({0}.{1} is null, {2}.{3}, {0}.{3})", is_kept ? "s" : "c",
                                       QuoteIdentifier(key.front().name), is_kept ? "c" : "s",
                                       name));
  }
  select.around =
      std::format("select {} from _headwater.result c {} join _headwater.stored s on {}",
                  Joined(values), has_its_rows ? "right" : "left", Joined(equalities, " and "));
  select.tables.push_back({{"_headwater", "stored"}, had, stored.rows.size()});
  return Detached(stored, had.fields);
}

}  // namespace headwater
