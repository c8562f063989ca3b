#include "derive/mapper.h"

#include <spdlog/spdlog.h>

#include <format>
#include <ranges>

#include "base/arrow_status.h"
#include "derive/evaluation.h"
#include "derive/gathering.h"
#include "derive/output.h"
#include "model/columns.h"

namespace headwater {

using Batch = std::shared_ptr<arrow::RecordBatch>;

Mapper::Mapper(const DerivedSpec& spec, const std::optional<InputLayout>& layout)
    : rejects_(spec.derivation.rejects) {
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

Batch Mapper::Map(const Batch& rows) {
  try {
    return Run(rows);
  } catch (const Error& error) {
    if (!IsOfTheSql(error) || rows->num_rows() == 0) throw;
    if (const int64_t half = rows->num_rows() / 2; half > 0)
      return Concatenate({Map(rows->Slice(0, half)), Map(rows->Slice(half))});
    const std::vector<int> naming = NamingColumns(given_columns());
    const std::string cause = std::format(
        "the SQL fails on the record with {}: {}",
        DescribeRow(KeyFields({given_columns().fields, naming}), *Ok(rows->SelectColumns(naming))),
        WithoutValues(error.what()));
    if (!rejects_)
      throw Error(ErrorKind::kInput, cause,
                  "Mend that record, or give the table `on_error: reject`.");
    spdlog::warn("{}", cause);
    return Run(rows->Slice(0, 0));
  }
}

Batch Mapper::Run(const Batch& rows) {
  std::vector<Statement::Rows> tables(program_.select.tables.size());
  if (lookups_) {
    Gathering gathering(program_.scope, lookups_->inputs);
    gathering.GatherFor(rows);
    for (const auto& [table, input, own] :
         std::views::zip(tables, lookups_->inputs, gathering.Now()))
      table = input->Read(own);
  }
  tables[root_] = Statement::RowsOf({rows});
  return statement_.value().RunWhole(std::move(tables));
}

}  // namespace headwater
