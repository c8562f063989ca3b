#include "derive/evaluation.h"

#include <arrow/record_batch.h>

#include <format>
#include <ranges>
#include <regex>
#include <utility>

#include "derive/output.h"

namespace headwater {
namespace {

// Our own errors have a remedy.
bool IsOfTheSql(const Error& error) {
  return error.kind() == ErrorKind::kInput && error.remedy().empty();
}

// Calls `take` outside of the try block, since its errors are not the SQL's.
std::optional<Error> Try(
    Statement& statement, const Inputs& inputs, const std::vector<RowSet>& rows,
    const std::function<void(const std::shared_ptr<arrow::RecordBatch>&)>& take) {
  std::vector<Statement::Rows> tables;
  for (const auto& [input, own] : std::views::zip(inputs, rows)) tables.push_back(input->Read(own));
  for (NextBatch next;;) {
    std::shared_ptr<arrow::RecordBatch> batch;
    try {
      if (!next) next = statement.Run(tables);
      batch = next();
    } catch (const Error& error) {
      if (!IsOfTheSql(error)) throw;
      return error;
    }
    if (!batch) return std::nullopt;
    take(batch);
  }
}

// DuckDB quotes the value that it failed on.
std::string WithoutValues(const std::string& message) {
  constexpr size_t kMaxBytes = 300;
  static const std::regex value(R"(['"].*['"]|['"].*$|-?\b\d[\d.e+:-]*)");
  const std::string line = message.substr(0, std::min(message.find('\n'), kMaxBytes));
  return line.contains("a tree has at most") ? line : std::regex_replace(line, value, "...");
}

std::string Describe(Input& input, const RowSet& row) {
  const Schema& schema = input.schema();
  const std::vector<int> columns = schema.key.empty() ? std::vector{0} : schema.key;
  return DescribeRow(KeyFields({schema.fields, columns}), *input.Read(row)(0, 1, columns)());
}

}  // namespace

void Evaluate(Statement& statement, const Select& select, const Inputs& inputs,
              std::vector<RowSet> rows,
              const std::function<void(const std::shared_ptr<arrow::RecordBatch>&)>& take) {
  const std::optional<Error> failure = Try(statement, inputs, rows, take);
  if (!failure) return;

  std::vector<std::string> culprits;
  for (size_t at = 0; at < rows.size(); ++at) {
    const auto still_fails = [&](RowSet fewer) {
      std::swap(rows[at], fewer);
      if (Try(statement, inputs, rows, [](const auto&) {})) return true;
      rows[at] = std::move(fewer);
      return false;
    };
    if (still_fails({})) continue;
    for (bool narrows = true; narrows && rows[at].size() > 1;) {
      const RowSet half = rows[at].First(rows[at].size() / 2);
      RowSet rest = rows[at];
      narrows = still_fails(half) || still_fails(rest -= half);
    }
    if (rows[at].size() == 1)
      culprits.push_back(std::format("the row of {} with {}", select.tables[at].name.ToString(),
                                     Describe(*inputs[at], rows[at])));
  }
  throw Error(
      ErrorKind::kInput,
      std::format("the SQL fails{}{}: {}", culprits.empty() ? "" : " on ",
                  Joined(culprits, " and "), WithoutValues(failure->what())),
      "Mend the input, or make the SQL hold for any value, such as with try_cast or try(...).");
}

}  // namespace headwater
