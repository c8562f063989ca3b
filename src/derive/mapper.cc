#include "derive/mapper.h"

#include <ranges>

#include "derive/gathering.h"

namespace headwater {

Mapper::Mapper(const DerivedSpec& spec, const std::optional<InputLayout>& layout) {
  const std::vector<Version> versions = layout ? std::vector<Version>() : LoadNewest(spec.inputs);
  program_ = versions.size() > 1
                 ? lookups_.emplace(spec, versions, pool_, std::stop_token()).program
                 : Program::Compile(
                       spec, layout ? std::vector{*layout} : Computation::LayoutsOf(versions));
  const std::optional<int> root = OnlyRootOf(program_.scope);
  if (!root) {
    throw Error(
        ErrorKind::kConfig, "its rows do not each come of one row of one input",
        "See `headwater explain`. Map the table that it reads, and group the output afterwards.");
  }
  root_ = *root;
  statement_.emplace(program_.select, DatabaseOptions{.memory_limit = spec.memory_bytes});
}

NextBatch Mapper::Map(const std::shared_ptr<arrow::RecordBatch>& rows) {
  std::vector<Statement::Rows> tables(program_.select.tables.size());
  if (lookups_) {
    Gathering gathering(program_.scope, lookups_->inputs);
    gathering.GatherFor(rows);
    for (const auto& [table, input, own] :
         std::views::zip(tables, lookups_->inputs, gathering.Now()))
      table = input->Read(own);
  }
  tables[root_] = Statement::RowsOf({rows});
  return statement_.value().Run(std::move(tables));
}

}  // namespace headwater
