#include "derive/mapper.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "derive/gathering.h"
#include "sql/lake.h"

namespace headwater {
namespace {

// The input of which each row makes the result's rows by itself.
size_t RootOf(const Scope& scope) {
  const auto input_of = [&](const Scope::Root& root) {
    return scope.nodes[root.port.front().node];
  };
  if (scope.roots.empty() || scope.has_other_rows ||
      std::ranges::count(scope.nodes, input_of(scope.roots.front())) != std::ssize(scope.roots) ||
      !std::ranges::all_of(scope.roots, [&](const Scope::Root& root) {
        return root.is_row && input_of(root) == input_of(scope.roots.front());
      })) {
    throw Error(
        ErrorKind::kConfig, "its rows do not each come of one row of one input",
        "See `headwater explain`. Map the table that it reads, and group the output afterwards.");
  }
  return input_of(scope.roots.front());
}

}  // namespace

Mapper::Mapper(const DerivedSpec& spec, const std::optional<InputLayout>& layout) {
  std::vector<Version> versions;
  std::vector<InputLayout> layouts;
  for (const InputSpec& input : layout ? std::span<const InputSpec>() : spec.inputs) {
    std::optional<iceberg::Table> table = iceberg::Table::Load(input.catalog);
    if (!table) throw TableNotCreated(input.name);
    Version& version =
        versions.emplace_back(std::make_shared<const iceberg::Table>(*std::move(table)));
    version.snapshot = version.table->current();
    layouts.push_back(InputLayout::Of(*version.table));
  }
  program_ = Program::Compile(spec, layout ? std::vector{*layout} : layouts);
  root_ = RootOf(program_.scope);
  for (size_t at = 0; at < versions.size() && versions.size() > 1; ++at)
    inputs_.push_back(std::make_unique<Input>(versions[at], program_.select.tables[at].columns,
                                              spec, pool_, std::stop_token()));
  statement_.emplace(program_.select, DatabaseOptions{.memory_limit = spec.memory_bytes});
}

NextBatch Mapper::Map(const std::shared_ptr<arrow::RecordBatch>& rows) {
  std::vector<Statement::Rows> tables(program_.select.tables.size());
  if (!inputs_.empty()) {
    Gathering gathering(program_.scope, inputs_);
    gathering.GatherFor(rows);
    for (const auto& [table, input, own] : std::views::zip(tables, inputs_, gathering.Now()))
      table = input->Read(own);
  }
  tables[root_] = Statement::RowsOf({rows});
  return statement_.value().Run(std::move(tables));
}

}  // namespace headwater
