#include "derive/output.h"

#include <arrow/api.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"
#include "model/cell_text.h"

namespace headwater {

Output::Output(iceberg::Table table, const DerivedSpec& spec, ThreadPool& pool,
               ThreadPool& upkeep_pool)
    : writer_(std::move(table), spec.writer, pool),
      columns_(ColumnsOf(writer_.table())),
      upkeep_(writer_, upkeep_pool),
      reader_(writer_.table().store(), writer_.files()),
      indexes_(writer_.files(), columns_, spec.cache_folder(), spec.writer.resident_index_bytes,
               pool) {
  writer_.TidyCache();
}

std::vector<int> IdentityOf(const Schema& columns) {
  if (!columns.key.empty()) return columns.key;
  return std::views::iota(0, static_cast<int>(columns.fields.size())) |
         std::ranges::to<std::vector>();
}

const Index& Output::IndexOf(const std::vector<int>& columns) {
  return columns == columns_.key ? writer_.staging().index()
                                 : indexes_.IndexOf(table(), Key::Of(columns));
}

std::vector<Index::Match> Output::Find(const std::vector<int>& columns,
                                       std::span<const KeyHash> hashes) {
  return hashes.empty() ? std::vector<Index::Match>() : IndexOf(columns).FindAll(hashes);
}

std::string DescribeRow(std::span<const Field> fields, const arrow::RecordBatch& row) {
  constexpr size_t kMaxBytes = 200;
  std::vector<std::string> cells;
  for (const auto& [field, column] : std::views::zip(fields, row.columns())) {
    std::string text = column->IsNull(0) ? "null" : "";
    if (text.empty() && !field.type.is_nested()) AppendCellText(*column, 0, text);
    cells.push_back(
        std::format("{} = {}", field.name, text.size() > kMaxBytes || text.empty() ? "..." : text));
  }
  return Joined(cells);
}

Error BadKey(const Schema& columns, const arrow::RecordBatch& key) {
  const bool has_null =
      std::ranges::any_of(key.columns(), [](const auto& column) { return column->IsNull(0); });
  return {ErrorKind::kInput,
          std::format("{}: {}", has_null ? "a row's key has a null" : "two rows have one key",
                      DescribeRow(KeyFields(columns), key)),
          "Mend the inputs, or how the table is computed."};
}

void CheckKeysAreSet(const Schema& columns, const arrow::RecordBatch& rows) {
  for (const int column : columns.key) {
    const arrow::ArrayData& cells = *rows.column_data()[column];
    for (int64_t row = 0; cells.GetNullCount() > 0 && row < cells.length; ++row) {
      if (cells.IsNull(row))
        throw BadKey(columns, *Ok(rows.SelectColumns(columns.key))->Slice(row, 1));
    }
  }
}

}  // namespace headwater
