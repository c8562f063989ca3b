#include "iceberg/parquet_cells.h"

#include <arrow/api.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/units.h"
#include "iceberg/parquet_schema.h"

namespace headwater::iceberg {
namespace {

using parquet::Encoding;

constexpr int64_t kMaxReservedBytes = 16 * kMiB;

bool IsUnderstood(Encoding::type encoding) {
  return encoding == Encoding::PLAIN || encoding == Encoding::RLE ||
         encoding == Encoding::BIT_PACKED || encoding == Encoding::RLE_DICTIONARY ||
         encoding == Encoding::PLAIN_DICTIONARY;
}

bool IsUnderstood(const parquet::FileMetaData& footer, int group, int leaf) {
  const auto chunk = footer.RowGroup(group)->ColumnChunk(leaf);
  return std::ranges::all_of(chunk->encodings(), [](auto used) { return IsUnderstood(used); });
}

bool IsOptional(const parquet::ParquetFileReader& file, int leaf) {
  return file.metadata()->schema()->Column(leaf)->max_definition_level() > 0;
}

// Appends the cells at `rows` of the page, whose first row is `first_row`.
void Pick(PageCells& page, int64_t first_row, std::span<const uint32_t> rows, auto& cells) {
  const std::span levels = page.Decode(static_cast<int>(rows.back() - first_row + 1));
  auto level = levels.begin();
  int64_t number = 0;  // Of the value at `level`.
  for (const uint32_t row : rows) {
    const auto next = levels.begin() + (row - first_row);
    number += std::count(std::exchange(level, next), next, 1);
    Ok(*level == 1 ? cells.Append(page.ValueAt(number)) : cells.AppendNull());
  }
}

}  // namespace

bool CanPickCells(const Field& field, const parquet::FileMetaData& footer, int leaf,
                  const PageSelection& selection) {
  const TypeKind kind = field.type.kind;
  if (kind == TypeKind::kBoolean || kind == TypeKind::kDecimal || field.type.is_nested() ||
      !IsStoredAsPrescribed(field, *footer.schema(), leaf)) {
    return false;
  }
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    if (!selection.ranges[group].empty() && !IsUnderstood(footer, group, leaf)) return false;
  }
  return true;
}

std::shared_ptr<arrow::Array> PickCells(const Field& field, parquet::ParquetFileReader& file,
                                        int leaf, const PageSelection& selection) {
  auto type = ToArrow(field.type);
  const int width = type->byte_width();
  const auto pick = [&](auto cells) {
    Ok(cells.Reserve(std::ssize(selection.rows)));
    PageCells pages(width, IsOptional(file, leaf));
    std::span<const uint32_t> rest = selection.rows;
    int64_t first_row = 0;  // Of the page.
    for (int group = 0; group < std::ssize(selection.ranges); ++group) {
      if (selection.ranges[group].empty()) continue;
      pages.Begin(file.RowGroup(group)->GetColumnPageReader(leaf));
      while (const std::optional<int> rows = pages.NextPage()) {
        const std::span wanted(rest.begin(), std::ranges::lower_bound(rest, first_row + *rows));
        if (!wanted.empty()) Pick(pages, first_row, wanted, cells);
        rest = rest.subspan(wanted.size());
        first_row += *rows;
      }
    }
    CheckPage(first_row == selection.total_rows);
    return Ok(cells.Finish())->data();
  };
  const auto cells = width > 0
                         ? pick(arrow::FixedSizeBinaryBuilder(arrow::fixed_size_binary(width)))
                         : pick(arrow::BinaryBuilder());
  cells->type = std::move(type);
  return arrow::MakeArray(cells);
}

bool TextScan::Suits(const Field& field, const parquet::FileMetaData& footer, int leaf) {
  if (field.type.kind != TypeKind::kString || !IsStoredAsPrescribed(field, *footer.schema(), leaf))
    return false;
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    if (!IsUnderstood(footer, group, leaf)) return false;
  }
  return true;
}

TextScan::TextScan(parquet::ParquetFileReader& file, int leaf)
    : file_(file), leaf_(leaf), pages_(-1, IsOptional(file, leaf)) {}

bool TextScan::HasMore() {
  while (levels_.empty()) {
    if (const std::optional<int> rows = pages_.NextPage()) {
      CheckPage(*rows <= file_.metadata()->RowGroup(next_group_ - 1)->num_rows());
      levels_ = pages_.Decode(*rows);
      number_ = 0;
    } else if (next_group_ < file_.metadata()->num_row_groups()) {
      pages_.Begin(file_.RowGroup(next_group_++)->GetColumnPageReader(leaf_));
    } else {
      return false;
    }
  }
  return true;
}

std::shared_ptr<arrow::Array> TextScan::Next(int64_t rows) {
  arrow::StringBuilder texts;
  Ok(texts.Reserve(rows));
  Ok(texts.ReserveData(last_bytes_ + last_bytes_ / 8));
  while (texts.length() < rows && HasMore()) {
    const std::span levels = levels_.first(std::min(std::ssize(levels_), rows - texts.length()));
    levels_ = levels_.subspan(levels.size());
    for (const int16_t level : levels) {
      if (level != 1) {
        texts.UnsafeAppendNull();
        continue;
      }
      const std::string_view text = pages_.ValueAt(number_++);
      if (texts.value_data_length() + std::ssize(text) > texts.value_data_capacity())
        Ok(texts.ReserveData(std::ssize(text)));
      texts.UnsafeAppend(text);
    }
  }
  last_bytes_ = std::min(texts.value_data_length(), kMaxReservedBytes);
  return Ok(texts.Finish());
}

}  // namespace headwater::iceberg
