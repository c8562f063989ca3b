#pragma once

#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/encoding.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headwater::iceberg {

// Throws a ParquetException unless it holds.
inline void CheckPage(bool holds) {
  if (!holds) throw parquet::ParquetException("a page does not hold the values that it states");
}

// Finds the cells of a flat column in its pages, which are plain or go by a dictionary. Damage is a
// ParquetException.
class PageCells {
 public:
  // `width` is negative if each value follows its length.
  PageCells(int width, bool optional) : optional_(optional), dictionary_(width), plain_(width) {}

  void Begin(std::unique_ptr<parquet::PageReader> chunk);

  // Moves to the chunk's next data page, and gives its number of rows. Nothing after the last.
  std::optional<int> NextPage();

  // For each of the page's first rows, 1 if it has a value.
  std::span<const int16_t> Decode(int rows);

  // Of those rows. Nulls have no number.
  std::string_view ValueAt(int64_t number) const {
    return is_plain_ ? plain_.At(number) : dictionary_.At(indexes_[number]);
  }

 private:
  // Finds values in the plain encoding by their number.
  class PlainValues {
   public:
    explicit PlainValues(int width) : width_(width) {}

    // The first `count` values of `bytes`, which must outlive their use.
    void Reset(std::string_view bytes, int64_t count);

    std::string_view At(int64_t number) const {
      CheckPage(number >= 0 && number < count_);
      return width_ > 0 ? bytes_.substr(number * width_, width_) : strings_[number];
    }

   private:
    int width_;
    std::string_view bytes_;
    int64_t count_ = 0;
    std::vector<std::string_view> strings_;
  };

  std::string_view ReadLevels(const parquet::DataPage& page, int count);
  void ReadIndexes(const parquet::DataPage& page, std::string_view values, int count);

  bool optional_;
  std::unique_ptr<parquet::PageReader> chunk_;
  std::string dictionary_bytes_;
  PlainValues dictionary_;

  // Of the current page.
  std::shared_ptr<parquet::Page> page_;
  bool is_plain_ = false;
  parquet::LevelDecoder level_decoder_;
  std::vector<int16_t> levels_;
  std::unique_ptr<parquet::DictDecoder<parquet::Int32Type>> index_decoder_;
  std::vector<int32_t> indexes_;
  PlainValues plain_;
};

}  // namespace headwater::iceberg
