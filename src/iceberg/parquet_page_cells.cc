#include "iceberg/parquet_page_cells.h"

#include <arrow/util/ubsan.h>

#include <algorithm>
#include <utility>

namespace headwater::iceberg {

using parquet::Encoding;

void PageCells::PlainValues::Reset(std::string_view bytes, int64_t count) {
  CheckPage(count >= 0);
  bytes_ = bytes;
  count_ = count;
  if (width_ > 0) return CheckPage(count * width_ <= std::ssize(bytes));
  strings_.clear();
  while (std::ssize(strings_) < count) {
    CheckPage(bytes.size() >= sizeof(uint32_t));
    const auto length =
        arrow::util::SafeLoadAs<uint32_t>(reinterpret_cast<const uint8_t*>(bytes.data()));
    bytes.remove_prefix(sizeof length);
    CheckPage(length <= bytes.size());
    strings_.emplace_back(bytes.data(), length);
    bytes.remove_prefix(length);
  }
}

void PageCells::Begin(std::unique_ptr<parquet::PageReader> chunk) {
  page_ = nullptr;
  chunk_ = std::move(chunk);
  dictionary_.Reset({}, 0);
}

std::optional<int> PageCells::NextPage() {
  while (chunk_ && (page_ = chunk_->NextPage())) {
    if (page_->type() != parquet::PageType::DICTIONARY_PAGE) {
      const int rows = static_cast<const parquet::DataPage&>(*page_).num_values();
      CheckPage(rows >= 0);
      return rows;
    }
    dictionary_bytes_ = std::string_view(*page_->buffer());
    dictionary_.Reset(dictionary_bytes_,
                      static_cast<const parquet::DictionaryPage&>(*page_).num_values());
  }
  return std::nullopt;
}

std::span<const int16_t> PageCells::Decode(int rows) {
  const auto& page = static_cast<const parquet::DataPage&>(*page_);
  const std::string_view values = ReadLevels(page, rows);
  const auto count = static_cast<int>(std::ranges::count(levels_, 1));
  is_plain_ = page.encoding() == Encoding::PLAIN;
  if (is_plain_) {
    plain_.Reset(values, count);
  } else {
    ReadIndexes(page, values, count);
  }
  return levels_;
}

// Reads those of the page's first rows, and returns the part of the page that holds values.
std::string_view PageCells::ReadLevels(const parquet::DataPage& page, int count) {
  int64_t level_bytes = 0;
  if (page.type() == parquet::PageType::DATA_PAGE_V2) {
    const auto& v2 = static_cast<const parquet::DataPageV2&>(page);
    const int32_t skipped = v2.repetition_levels_byte_length();
    const int32_t length = v2.definition_levels_byte_length();
    level_bytes = int64_t{skipped} + length;
    CheckPage(skipped >= 0 && length >= 0 && level_bytes <= page.size());
    if (optional_) level_decoder_.SetDataV2(length, 1, page.num_values(), page.data() + skipped);
  } else if (optional_) {
    level_bytes = level_decoder_.SetData(
        static_cast<const parquet::DataPageV1&>(page).definition_level_encoding(), 1,
        page.num_values(), page.data(), page.size());
  }
  levels_.assign(count, 1);
  CheckPage(!optional_ || level_decoder_.Decode(count, levels_.data()) == count);
  return std::string_view(*page.buffer()).substr(level_bytes);
}

void PageCells::ReadIndexes(const parquet::DataPage& page, std::string_view values, int count) {
  CheckPage(page.encoding() == Encoding::RLE_DICTIONARY ||
            page.encoding() == Encoding::PLAIN_DICTIONARY);
  if (count == 0) return;
  // Indexes are alike whatever the type of their dictionary.
  if (!index_decoder_) index_decoder_ = parquet::MakeDictDecoder<parquet::Int32Type>();
  index_decoder_->SetData(count, reinterpret_cast<const uint8_t*>(values.data()),
                          static_cast<int>(values.size()));
  indexes_.resize(count);
  CheckPage(index_decoder_->DecodeIndices(count, indexes_.data()) == count);
}

}  // namespace headwater::iceberg
