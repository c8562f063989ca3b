#include "derive/program.h"

#include <xxhash.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "derive/gathering.h"
#include "derive/key_index.h"
#include "derive/tree.h"
#include "table/compaction.h"
#include "table/definition.h"
#include "table/expiry.h"
#include "table/file_scan.h"

namespace headwater {
namespace {

std::string Digest(std::string_view text) {
  return std::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

std::string TextOf(const Select& select) {
  std::string text = select.sql.text;
  for (const SqlText& file : select.functions.macros) text += file.text;
  for (const Select::Table& table : select.tables) text += table.view;
  return text;
}

// `select *` leaves out the columns that say when a row was written, unless the SQL names them.
Select::Table AsSeen(const InputSpec& input, Schema schema, bool names_written_at) {
  const bool has_twins =
      input.unique_across_shards && schema.Find(kShardColumn) && !schema.key.empty();
  std::erase_if(schema.fields, [&](const Field& field) {
    return (field.name == kOrderColumn && field.type.kind == TypeKind::kBinary) ||
           (field.name == kWrittenAtColumn && !names_written_at && !has_twins);
  });
  if (input.is_external) schema.key.clear();  // Iceberg does not hold a writer to it.
  if (!has_twins) return {input.name, schema};
  std::vector<std::string> key;
  for (const Field& field : KeyFields(schema)) {
    if (field.name != kShardColumn) key.push_back(QuoteIdentifier(field.name));
  }
  return {input.name, schema, std::nullopt,
          std::format("select * {} from given qualify row_number() over (partition by {} order by "
                      "_written_at desc, _shard) = 1",
                      names_written_at ? "" : "exclude (_written_at)", Joined(key))};
}

void SetKey(const std::vector<std::string>& key, Schema& columns) {
  for (const std::string& name : key) {
    const std::optional<int> column = columns.Find(name);
    const auto refuse = [&](std::string_view cause) {
      throw Error(ErrorKind::kConfig, std::format("the key \"{}\" {}", name, cause),
                  "Name columns of the result that tell its rows apart, or remove `key`.");
    };
    if (!column) refuse("is not one of its columns");
    Field& field = columns.fields[column.value()];
    if (field.type.is_nested() || field.type.kind == TypeKind::kFloat ||
        field.type.kind == TypeKind::kDouble)
      refuse("cannot be of type " + field.type.ToString());
    field.required = true;
    columns.key.push_back(*column);
  }
}

// A formula is spelt from the plan, and DuckDB may not take it back.
bool CanBeComputed(const Scope::Port& terms, const Scope& scope, const Select& select) {
  try {
    for (const Scope::Term& term : terms)
      KeyHasher(term.key, select.tables[scope.nodes[term.node]].columns).fields();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConfig) throw;
    return false;
  }
}

bool CanBeComputed(const Scope& scope, const Select& select) {
  Scope::Port terms;
  for (const Scope::Root& root : scope.roots)
    terms.insert(terms.end(), root.port.begin(), root.port.end());
  for (const Scope::Link& link : scope.links) {
    terms.insert(terms.end(), link.from.begin(), link.from.end());
    terms.insert(terms.end(), link.to.begin(), link.to.end());
  }
  return CanBeComputed(terms, scope, select);
}

void ChooseSlicing(const DerivedSpec& spec, Program& program) {
  using enum TypeKind;
  const iceberg::Definition definition = Define(program.columns, {}, spec.partition_by);
  SortColumns(definition.schema, spec.writer.files.sort_by);
  std::optional<int>& time = program.time_column;
  time = PartitionTimeColumn(definition.spec, definition.schema);
  for (const std::optional<int>& shown : program.time_columns) time = time ? time : shown;
  const Scope& scope = program.scope;
  for (const int column : time ? std::vector{*time} : scope.shown) {
    if (!program.slicing && scope.traced.contains(column) &&
        std::ranges::contains(std::array{kInt, kLong, kDate, kTimestamp, kTimestampTz},
                              program.columns.fields[column].type.kind) &&
        CanBeComputed(scope.traced.at(column), scope, program.select))
      program.slicing = column;
  }
}

Program::Keeping FindKeeping(const Plan& plan, const Program& program) {
  const Scope& scope = program.scope;
  const std::optional<int> root = OnlyRootOf(scope);
  if (!root)
    throw Error(ErrorKind::kConfig,
                "`on_change: keep` needs each row to come of one row of one input",
                "Look values up in this table, and group them in a second.");
  const auto has_others = [&](const std::set<int>& sources) {
    return sources.size() > sources.count(*root);
  };
  Program::Keeping keeping{.root = *root, .picks_rows = has_others(plan.sieves)};
  for (const auto& [at, column] : std::views::enumerate(plan.result->columns)) {
    if (has_others(plan.result->SourcesOf(column))) keeping.columns.insert(static_cast<int>(at));
  }
  for (const Scope::Link& link : scope.links) {
    for (const Scope::Term& term : link.to)
      keeping.picks_rows |=
          !IsUnique(term.key, program.select.tables[scope.nodes[term.node]].columns);
  }
  keeping.picks_rows |= !scope.whole.empty();
  for (const int column : program.columns.key) {
    const auto traced = scope.traced.find(column);
    if (traced == scope.traced.end() || !traced->second.front().key.formulas.empty()) continue;
    keeping.identity.push_back(column);
    keeping.of_root.columns.push_back(traced->second.front().key.columns.front());
  }
  if (keeping.identity.empty())
    throw Error(ErrorKind::kConfig,
                "`on_change: keep` needs a key that tells which row each came of",
                "Select columns of the input as they are, and put them in `key`.");
  return keeping;
}

// A row that is set aside would be missing for those that look it up.
void CheckCanReject(const Scope& scope) {
  for (const int input : RootsOf(scope)) {
    int64_t uses = std::ranges::count(scope.nodes, input);
    for (const Scope::Root& root : scope.roots)
      uses -= std::ranges::count(root.port, input,
                                 [&](const auto& term) { return scope.nodes[term.node]; });
    if (uses > 0)
      throw Error(ErrorKind::kConfig,
                  "`on_error: reject` cannot be used where a table is joined to itself",
                  "Set its bad rows aside in a table before this one, or use try(...).");
  }
}

void Analyse(const Plan& plan, std::span<const InputLayout> layouts, Program& program) {
  const auto inputs = program.select.tables | std::views::transform(&Select::Table::columns) |
                      std::ranges::to<std::vector>();
  for (int input = 0; input < std::ssize(inputs); ++input) {
    program.scope.whole.insert(input);
    if (plan.result && layouts[input].time_column)
      program.time_columns[input] =
          FindRounding(*plan.result, program.columns, input, *layouts[input].time_column);
  }
  if (!plan.result) return;
  if (Scope scope = FindScope(*plan.result, inputs); CanBeComputed(scope, program.select))
    program.scope = std::move(scope);
  if (!plan.totals || !plan.unstable.empty()) return;
  if (Scope rows = FindScope(*plan.totals->rows, inputs);
      rows.is_closed && CanBeComputed(rows, program.select))
    program.adding = {plan.totals->roles, std::move(rows)};
}

// With the options that bear on its rows, and that the SQL does not show.
std::string DescribeColumns(const Derivation& derivation, const Program& program) {
  std::string text = Type::Struct(program.columns.fields).ToString();
  if (derivation.keeps_lookups) text += " keep";
  if (derivation.rejects) text += " reject";
  for (const TreeDefinition tree = derivation.tree.value_or(TreeDefinition());
       const auto& inherited : tree.inherit)
    text += inherited.second == TreeDefinition::Inheritance::kUnion ? " union" : " nearest";
  for (const int column : program.columns.key) text += std::format(" {}", column);
  for (const auto& [table, used] : std::views::zip(program.select.tables, program.used)) {
    text += "\n" + table.name.ToString();
    for (const int column : used) {
      const Field& field = table.columns.fields[column];
      text +=
          std::format(" {} {} {}", std::to_underlying(field.id), field.name, field.type.ToString());
    }
  }
  return text;
}

}  // namespace

InputLayout InputLayout::Of(const iceberg::Table& table) {
  return {table.schema(), PartitionTimeColumn(table.spec(), table.schema())};
}

Program Program::Compile(const DerivedSpec& spec, std::span<const InputLayout> inputs) {
  const Derivation& derivation = spec.derivation;
  Program program{.select = {derivation.sql, derivation.functions}};
  program.time_columns.resize(inputs.size());
  const bool names_written_at = FoldCase(TextOf(program.select)).contains(kWrittenAtColumn);
  for (const auto& [input, layout] : std::views::zip(spec.inputs, inputs))
    program.select.tables.push_back(AsSeen(input, layout.schema, names_written_at));

  const auto at_its_place = [&](const auto& work) {
    try {
      return work();
    } catch (const Error& error) {
      throw error.About(derivation.sql.place);
    }
  };
  std::optional<Tree> tree;
  if (derivation.tree) {
    tree = at_its_place([&] { return PlanTree(*derivation.tree, program.select.tables); });
    program.select.sql.text = tree->sql;
  }
  const BoundSelect bound = Bind(program.select);
  const Plan plan = Plan::Read(bound);
  program.columns = tree ? tree->columns : bound.columns;
  program.used = plan.used;
  for (const auto& [used, table] : std::views::zip(program.used, program.select.tables)) {
    if (!plan.result)
      used = std::views::iota(0, static_cast<int>(table.columns.fields.size())) |
             std::ranges::to<std::set>();
    if (derivation.rejects) used.insert(table.columns.key.begin(), table.columns.key.end());
  }
  program.unstable = plan.unstable;
  at_its_place([&] {
    CheckNames(program.columns);
    SetKey(tree ? tree->key : spec.key, program.columns);
    if (tree) {
      program.scope = tree->scope;
    } else {
      Analyse(plan, inputs, program);
    }
    ChooseSlicing(spec, program);
    if (derivation.rejects) CheckCanReject(program.followed());
    if (derivation.keeps_lookups) program.keeping = FindKeeping(plan, program);
  });
  program.fingerprint = {Digest(TextOf(program.select)),
                         Digest(plan.essence.empty() ? TextOf(program.select) : plan.essence),
                         Digest(DescribeColumns(derivation, program))};
  return program;
}

bool HasColumns(const iceberg::Table& table, const Program& program) {
  const Schema stored = ColumnsOf(table);
  return stored.key == program.columns.key &&
         Type::Struct(stored.fields).Bare() == Type::Struct(program.columns.fields).Bare();
}

std::map<std::string, Program> CompileAll(std::span<const DerivedSpec> tables) {
  std::map<std::string, Program> programs;
  std::map<std::string, std::optional<InputLayout>> layouts;
  for (const DerivedSpec& table : tables) {
    std::vector<InputLayout> inputs;
    for (const InputSpec& input : table.inputs) {
      const auto [known, is_new] = layouts.try_emplace(input.name.ToString());
      if (is_new) known->second = iceberg::Table::Load(input.catalog).transform(InputLayout::Of);
      if (known->second) inputs.push_back(*known->second);
    }
    std::optional<InputLayout>& own = layouts[table.name];
    if (inputs.size() < table.inputs.size()) continue;
    const Program& program = programs[table.name] = Program::Compile(table, inputs);
    const iceberg::Definition definition = Define(program.columns, {}, table.partition_by);
    const std::optional<iceberg::Table> stored = iceberg::Table::Load(table.catalog);
    own = stored && HasColumns(*stored, program)
              ? InputLayout::Of(*stored)
              : InputLayout{definition.schema,
                            PartitionTimeColumn(definition.spec, definition.schema)};
  }
  return programs;
}

DatabaseOptions DatabaseOptionsFor(const DerivedSpec& spec, int threads) {
  constexpr int64_t kLeastWorkable = 48 * kMiB;
  return {.threads = threads,
          .memory_limit = std::max(spec.memory_bytes, kLeastWorkable),
          .spill_dir = spec.writer.cache_dir,
          .keeps_order = false};
}

}  // namespace headwater
