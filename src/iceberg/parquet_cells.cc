#include "iceberg/parquet_cells.h"

#include <arrow/api.h>
#include <arrow/util/ubsan.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/encoding.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "base/arrow_status.h"
#include "iceberg/parquet_schema.h"

namespace headwater::iceberg {
namespace {

using parquet::Encoding;

void Check(bool holds) {
  if (!holds) throw parquet::ParquetException("a page does not hold the values that it states");
}

bool IsUnderstood(Encoding::type encoding) {
  return encoding == Encoding::PLAIN || encoding == Encoding::RLE ||
         encoding == Encoding::BIT_PACKED || encoding == Encoding::RLE_DICTIONARY ||
         encoding == Encoding::PLAIN_DICTIONARY;
}

// Finds values in the plain encoding by their number.
class PlainValues {
 public:
  // Negative if each value follows its length.
  explicit PlainValues(int width) : width_(width) {}

  // The first `count` values of `bytes`, which must outlive their use.
  void Reset(std::string_view bytes, int64_t count) {
    Check(count >= 0);
    bytes_ = bytes;
    count_ = count;
    if (width_ > 0) return Check(count * width_ <= std::ssize(bytes));
    strings_.clear();
    while (std::ssize(strings_) < count) {
      Check(bytes.size() >= sizeof(uint32_t));
      const auto length =
          arrow::util::SafeLoadAs<uint32_t>(reinterpret_cast<const uint8_t*>(bytes.data()));
      bytes.remove_prefix(sizeof length);
      Check(length <= bytes.size());
      strings_.emplace_back(bytes.data(), length);
      bytes.remove_prefix(length);
    }
  }

  std::string_view At(int64_t number) const {
    Check(number >= 0 && number < count_);
    return width_ > 0 ? bytes_.substr(number * width_, width_) : strings_[number];
  }

 private:
  int width_;
  std::string_view bytes_;
  int64_t count_ = 0;
  std::vector<std::string_view> strings_;
};

// Appends the cells at `rows` to a builder, as the pages of a column go by.
template <typename Builder>
class Picker {
 public:
  Picker(Builder& cells, int width, bool optional, std::span<const uint32_t> rows)
      : cells_(cells), optional_(optional), rows_(rows), dictionary_(width), plain_(width) {}

  void Read(parquet::PageReader& pages) {
    dictionary_.Reset({}, 0);
    while (const auto page = pages.NextPage()) {
      if (page->type() == parquet::PageType::DICTIONARY_PAGE) {
        dictionary_bytes_ = std::string_view(*page->buffer());
        dictionary_.Reset(dictionary_bytes_,
                          static_cast<const parquet::DictionaryPage&>(*page).num_values());
        continue;
      }
      const auto& data = static_cast<const parquet::DataPage&>(*page);
      Check(data.num_values() >= 0);
      const int64_t end = first_row_ + data.num_values();
      const std::span wanted(rows_.begin(), std::ranges::lower_bound(rows_, end));
      if (!wanted.empty()) Pick(data, wanted);
      rows_ = rows_.subspan(wanted.size());
      first_row_ = end;
    }
  }

  int64_t rows_read() const { return first_row_; }

 private:
  void Pick(const parquet::DataPage& page, std::span<const uint32_t> wanted) {
    const std::string_view values = ReadLevels(page, wanted.back() - first_row_ + 1);
    const auto count = static_cast<int>(std::ranges::count(levels_, 1));
    const bool plain = page.encoding() == Encoding::PLAIN;
    if (plain) {
      plain_.Reset(values, count);
    } else {
      ReadIndexes(page, values, count);
    }
    auto level = levels_.begin();
    int64_t number = 0;  // Of the value at `level`; nulls have none.
    for (const uint32_t row : wanted) {
      const auto next = levels_.begin() + (row - first_row_);
      number += std::count(std::exchange(level, next), next, 1);
      if (*level != 1) {
        Ok(cells_.AppendNull());
      } else {
        Ok(cells_.Append(plain ? plain_.At(number) : dictionary_.At(indexes_[number])));
      }
    }
  }

  // Reads those of the page's first rows, and returns the part of the page that holds values.
  std::string_view ReadLevels(const parquet::DataPage& page, int count) {
    int64_t level_bytes = 0;
    if (page.type() == parquet::PageType::DATA_PAGE_V2) {
      const auto& v2 = static_cast<const parquet::DataPageV2&>(page);
      const int32_t skipped = v2.repetition_levels_byte_length();
      const int32_t length = v2.definition_levels_byte_length();
      level_bytes = int64_t{skipped} + length;
      Check(skipped >= 0 && length >= 0 && level_bytes <= page.size());
      if (optional_) level_decoder_.SetDataV2(length, 1, page.num_values(), page.data() + skipped);
    } else if (optional_) {
      level_bytes = level_decoder_.SetData(
          static_cast<const parquet::DataPageV1&>(page).definition_level_encoding(), 1,
          page.num_values(), page.data(), page.size());
    }
    levels_.assign(count, 1);
    Check(!optional_ || level_decoder_.Decode(count, levels_.data()) == count);
    return std::string_view(*page.buffer()).substr(level_bytes);
  }

  void ReadIndexes(const parquet::DataPage& page, std::string_view values, int count) {
    Check(page.encoding() == Encoding::RLE_DICTIONARY ||
          page.encoding() == Encoding::PLAIN_DICTIONARY);
    if (count == 0) return;
    // Indexes are alike whatever the type of their dictionary.
    if (!index_decoder_) index_decoder_ = parquet::MakeDictDecoder<parquet::Int32Type>();
    index_decoder_->SetData(count, reinterpret_cast<const uint8_t*>(values.data()),
                            static_cast<int>(values.size()));
    indexes_.resize(count);
    Check(index_decoder_->DecodeIndices(count, indexes_.data()) == count);
  }

  Builder& cells_;
  bool optional_;
  std::span<const uint32_t> rows_;  // Those still to come.
  int64_t first_row_ = 0;           // Of the next page.
  std::string dictionary_bytes_;
  PlainValues dictionary_;

  // Of the current page.
  parquet::LevelDecoder level_decoder_;
  std::vector<int16_t> levels_;
  std::unique_ptr<parquet::DictDecoder<parquet::Int32Type>> index_decoder_;
  std::vector<int32_t> indexes_;
  PlainValues plain_;
};

}  // namespace

bool CanPickCells(const Field& field, const parquet::FileMetaData& footer, int leaf,
                  const PageSelection& selection) {
  const TypeKind kind = field.type.kind;
  if (kind == TypeKind::kBoolean || kind == TypeKind::kDecimal || field.type.is_nested() ||
      !IsStoredAsPrescribed(field, *footer.schema(), leaf)) {
    return false;
  }
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    if (selection.ranges[group].empty()) continue;
    const auto chunk = footer.RowGroup(group)->ColumnChunk(leaf);
    if (!std::ranges::all_of(chunk->encodings(), IsUnderstood)) return false;
  }
  return true;
}

std::shared_ptr<arrow::Array> PickCells(const Field& field, parquet::ParquetFileReader& file,
                                        int leaf, const PageSelection& selection) {
  auto type = ToArrow(field.type);
  const int width = type->byte_width();
  const bool optional = file.metadata()->schema()->Column(leaf)->max_definition_level() > 0;
  const auto pick = [&](auto cells) {
    Ok(cells.Reserve(std::ssize(selection.rows)));
    Picker picker(cells, width, optional, selection.rows);
    for (int group = 0; group < std::ssize(selection.ranges); ++group) {
      if (selection.ranges[group].empty()) continue;
      picker.Read(*file.RowGroup(group)->GetColumnPageReader(leaf));
    }
    Check(picker.rows_read() == selection.total_rows);
    return Ok(cells.Finish())->data();
  };
  const auto cells = width > 0
                         ? pick(arrow::FixedSizeBinaryBuilder(arrow::fixed_size_binary(width)))
                         : pick(arrow::BinaryBuilder());
  cells->type = std::move(type);
  return arrow::MakeArray(cells);
}

}  // namespace headwater::iceberg
