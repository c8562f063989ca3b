#include "derive/lookup/row_keys.h"

#include <arrow/api.h>

#include <format>
#include <ranges>

#include "base/arrow_status.h"
#include "base/error.h"
#include "sql/text_row.h"
#include "sql/types.h"

namespace headwater {

std::string KeySql(const Schema& columns, const std::vector<std::string>& values) {
  std::vector<std::string> texts;
  for (const auto& [column, value] : std::views::zip(columns.key, values))
    texts.push_back(
        std::format("cast({} as {})::varchar", value, SqlType(columns.fields[column].type)));
  return Joined(texts);
}

std::optional<std::string> RowKeys::Of(std::string_view row) const {
  std::string key;
  for (const int column : columns_.key) {
    std::string_view rest = row;
    for (int passed = 0; passed < column; ++passed) TakeTextCell(rest);
    const TextCell cell = TakeTextCell(rest);
    if (!cell) return std::nullopt;
    AppendTextCell(cell, key);
  }
  return key;
}

std::vector<std::string> RowKeys::Respell(std::span<const std::string> keys) {
  if (keys.empty()) return {};
  std::vector<std::string_view> rests(keys.begin(), keys.end());
  Schema given;
  std::vector<std::string> names;
  arrow::ArrayVector columns;
  while (columns.size() < columns_.key.size()) {
    given.fields.push_back(
        {names.emplace_back(std::format("k{}", columns.size())), {TypeKind::kString}});
    arrow::StringBuilder texts;
    for (std::string_view& rest : rests) Ok(texts.Append(TakeTextCell(rest).value()));
    columns.push_back(Ok(texts.Finish()));
  }

  const std::scoped_lock lock(mutex_);
  if (!respelling_)
    respelling_.emplace(
        Select{.sql = {.text = std::format("select {} from given", KeySql(columns_, names))},
               .tables = {{{"main", "given"}, given}}});
  try {
    columns = respelling_
                  ->RunWhole({Statement::RowsOf(
                      {arrow::RecordBatch::Make(ToArrow(given), std::ssize(keys), columns)})})
                  ->columns();
  } catch (const Error& error) {
    if (!error.remedy().empty()) throw;
    throw Error(ErrorKind::kInput, "a row's key is not of its type", "Check its `columns`.");
  }
  std::vector<std::string> respelt(keys.size());
  for (const auto& column : columns) {
    for (const auto& [at, key] : std::views::enumerate(respelt))
      AppendTextCell(static_cast<const arrow::StringArray&>(*column).GetView(at), key);
  }
  return respelt;
}

}  // namespace headwater
