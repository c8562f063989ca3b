#include "iceberg/parquet_pages.h"

#include <arrow/buffer.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/units.h"
#include "iceberg/parquet_zstd.h"

namespace headwater::iceberg {
namespace {

using arrow::io::RandomAccessFile;
using arrow::io::ReadRange;

constexpr int64_t kWindowBytes = 128 * kKiB;

// Ranges of a file as one stream, read through a sliding window. Arrow's buffered stream would grow
// to the size of the chunk when pages are smaller than the distance that Parquet peeks ahead.
class RangeStream final : public arrow::io::InputStream {
 public:
  RangeStream(std::shared_ptr<RandomAccessFile> file, std::vector<ReadRange> ranges)
      : file_(std::move(file)), ranges_(std::move(ranges)) {
    for (const ReadRange& range : ranges_) unread_ += range.length;
  }

  arrow::Result<std::string_view> Peek(int64_t size) override {
    size = Fill(size);
    return std::string_view(*window_).substr(consumed_, size);
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    size = Fill(size);
    position_ += size;
    return arrow::SliceBuffer(window_, std::exchange(consumed_, consumed_ + size), size);
  }

  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    const auto bytes = Ok(Read(size));
    std::copy_n(bytes->data(), bytes->size(), static_cast<uint8_t*>(out));
    return bytes->size();
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  // Brings the next `size` bytes into the window, and returns how many of them there are.
  int64_t Fill(int64_t size) {
    const int64_t kept = window_->size() - consumed_;
    if (kept >= size || unread_ == 0) return std::min(size, kept);
    const int64_t total = std::min(std::max(size, kWindowBytes), kept + unread_);
    // A new buffer, as the page being decoded may still lie in the old one.
    std::shared_ptr<arrow::Buffer> window = Ok(arrow::AllocateBuffer(total));
    std::copy_n(window_->data() + consumed_, kept, window->mutable_data());
    for (int64_t filled = kept; filled < total;) {
      ReadRange& range = ranges_[next_range_];
      const int64_t length = std::min(range.length, total - filled);
      if (Ok(file_->ReadAt(range.offset, length, window->mutable_data() + filled)) != length) {
        throw parquet::ParquetException("it ends in the middle of a page");
      }
      filled += length;
      range = {range.offset + length, range.length - length};
      if (range.length == 0) ++next_range_;
    }
    unread_ -= total - kept;
    window_ = std::move(window);
    consumed_ = 0;
    return std::min(size, total);
  }

  std::shared_ptr<RandomAccessFile> file_;
  std::vector<ReadRange> ranges_;
  size_t next_range_ = 0;
  int64_t unread_ = 0;
  std::shared_ptr<arrow::Buffer> window_ = std::make_shared<arrow::Buffer>(std::string_view(""));
  int64_t consumed_ = 0;  // Of the window.
  int64_t position_ = 0;
};

// Some writers leave out the dictionary's offset.
bool HasDictionary(const parquet::ColumnChunkMetaData& chunk) {
  return chunk.has_dictionary_page() ||
         std::ranges::contains(chunk.encodings(), parquet::Encoding::RLE_DICTIONARY) ||
         std::ranges::contains(chunk.encodings(), parquet::Encoding::PLAIN_DICTIONARY);
}

struct Source {
  std::shared_ptr<RandomAccessFile> file;
  std::shared_ptr<parquet::FileMetaData> footer;
  ChoosePages choose;
};

class ChosenRowGroup final : public parquet::RowGroupReader::Contents {
 public:
  ChosenRowGroup(const Source& source, int index)
      : source_(source), index_(index), metadata_(source.footer->RowGroup(index)) {
    properties_.set_page_checksum_verification(true);
  }

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int column) override {
    const auto chunk = metadata_->ColumnChunk(column);
    const auto open = [&](arrow::Compression::type codec) {
      return parquet::PageReader::Open(
          std::make_shared<RangeStream>(source_.file, source_.choose(index_, column)),
          chunk->num_values(), codec, properties_, *metadata_->schema()->Column(column));
    };
    if (chunk->compression() == arrow::Compression::ZSTD && !HasDictionary(*chunk)) {
      return WithZstd(open(arrow::Compression::UNCOMPRESSED));
    }
    return open(chunk->compression());
  }

  const parquet::RowGroupMetaData* metadata() const override { return metadata_.get(); }
  const parquet::ReaderProperties* properties() const override { return &properties_; }

 private:
  const Source& source_;
  int index_;
  std::unique_ptr<parquet::RowGroupMetaData> metadata_;
  parquet::ReaderProperties properties_;
};

class ChosenFile final : public parquet::ParquetFileReader::Contents {
 public:
  explicit ChosenFile(Source source) : source_(std::move(source)) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int index) override {
    return std::make_shared<parquet::RowGroupReader>(
        std::make_unique<ChosenRowGroup>(source_, index));
  }

  std::shared_ptr<parquet::FileMetaData> metadata() const override { return source_.footer; }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override { return nullptr; }
  parquet::BloomFilterReader& GetBloomFilterReader() override {
    throw parquet::ParquetException("chosen pages have no Bloom filter");
  }
  void Close() override {}

 private:
  Source source_;
};

}  // namespace

std::unique_ptr<parquet::ParquetFileReader> OpenPages(std::shared_ptr<RandomAccessFile> file,
                                                      std::shared_ptr<parquet::FileMetaData> footer,
                                                      ChoosePages choose) {
  auto reader = std::make_unique<parquet::ParquetFileReader>();
  reader->Open(
      std::make_unique<ChosenFile>(Source{std::move(file), std::move(footer), std::move(choose)}));
  return reader;
}

}  // namespace headwater::iceberg
