#include "iceberg/parquet_zstd.h"

#include <arrow/buffer.h>
#include <arrow/util/compression.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/column_writer.h>
#include <zstd.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"

namespace headwater::iceberg {
namespace {

// Frames that are streamed do not state their size, so readers reserve this window for each.
constexpr int kWindowLog = 16;

// What zstd would choose if it knew that the input is small. Its default misses timestamps.
constexpr int kMinMatch = 5;

arrow::util::Codec& Zstd() {
  static const auto codec = [] {
    arrow::util::ZstdCodecOptions options;
    options.compression_level = 1;
    options.compression_context_params = {{ZSTD_c_windowLog, kWindowLog},
                                          {ZSTD_c_minMatch, kMinMatch}};
    return Ok(arrow::util::Codec::Create(arrow::Compression::ZSTD, options));
  }();
  return *codec;
}

[[noreturn]] void ThrowWrongSize() {
  throw parquet::ParquetException("a page does not have the size that it states");
}

// The frames of `input` must fill `output` exactly.
void DecompressZstd(std::span<const uint8_t> input, std::span<uint8_t> output) {
  thread_local const auto context = Ok(Zstd().MakeDecompressor());
  Ok(context->Reset());
  while (!input.empty()) {
    PARQUET_ASSIGN_OR_THROW(
        const auto step,
        context->Decompress(std::ssize(input), input.data(), std::ssize(output), output.data()));
    if (step.need_more_output) ThrowWrongSize();
    input = input.subspan(step.bytes_read);
    output = output.subspan(step.bytes_written);
  }
  if (!output.empty()) ThrowWrongSize();
}

class ZstdPageWriter final : public parquet::PageWriter {
 public:
  explicit ZstdPageWriter(std::unique_ptr<PageWriter> pages) : pages_(std::move(pages)) {}

  void Compress(const arrow::Buffer& input, arrow::ResizableBuffer* output) override {
    CompressZstd(input, *output);
  }

  bool has_compressor() override { return true; }
  void Close(bool has_dictionary, bool fallback) override {
    pages_->Close(has_dictionary, fallback);
  }
  int64_t WriteDataPage(const parquet::DataPage& page) override {
    return pages_->WriteDataPage(page);
  }
  int64_t WriteDictionaryPage(const parquet::DictionaryPage& page) override {
    return pages_->WriteDictionaryPage(page);
  }
  int64_t total_compressed_bytes_written() const override {
    return pages_->total_compressed_bytes_written();
  }

 private:
  std::unique_ptr<PageWriter> pages_;
};

class ZstdPageReader final : public parquet::PageReader {
 public:
  explicit ZstdPageReader(std::unique_ptr<PageReader> pages) : pages_(std::move(pages)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> next = pages_->NextPage();
    if (!next) return nullptr;
    if (next->type() == parquet::PageType::DATA_PAGE) {
      const auto& page = static_cast<const parquet::DataPageV1&>(*next);
      return std::make_shared<parquet::DataPageV1>(
          Decompress(page, /*plain_prefix=*/0), page.num_values(), page.encoding(),
          page.definition_level_encoding(), page.repetition_level_encoding(),
          page.uncompressed_size());
    }
    if (next->type() != parquet::PageType::DATA_PAGE_V2) {
      throw parquet::ParquetException("a column has a dictionary that its footer does not mention");
    }
    const auto& page = static_cast<const parquet::DataPageV2&>(*next);
    if (!page.is_compressed()) return next;
    const int32_t definitions = page.definition_levels_byte_length();
    const int32_t repetitions = page.repetition_levels_byte_length();
    return std::make_shared<parquet::DataPageV2>(
        Decompress(page, int64_t{definitions} + repetitions), page.num_values(), page.num_nulls(),
        page.num_rows(), page.encoding(), definitions, repetitions, page.uncompressed_size());
  }

  void set_max_page_header_size(uint32_t size) override { pages_->set_max_page_header_size(size); }

 private:
  std::shared_ptr<arrow::Buffer> Decompress(const parquet::DataPage& page, int64_t plain_prefix) {
    const auto input = page.buffer()->span_as<uint8_t>();
    Ok(buffer_->Resize(page.uncompressed_size(), /*shrink_to_fit=*/false));
    if (plain_prefix > std::min(std::ssize(input), buffer_->size())) ThrowWrongSize();
    std::copy_n(input.data(), plain_prefix, buffer_->mutable_data());
    DecompressZstd(input.subspan(plain_prefix),
                   buffer_->mutable_span_as<uint8_t>().subspan(plain_prefix));
    return buffer_;
  }

  std::unique_ptr<PageReader> pages_;
  std::shared_ptr<arrow::ResizableBuffer> buffer_ = Ok(arrow::AllocateResizableBuffer(0));
};

}  // namespace

void CompressZstd(const arrow::Buffer& input, arrow::ResizableBuffer& output) {
  // A context that fails in the middle of a frame is not put back.
  thread_local std::shared_ptr<arrow::util::Compressor> idle;
  auto context = idle ? std::exchange(idle, nullptr) : Ok(Zstd().MakeCompressor());
  const int64_t room = Zstd().MaxCompressedLen(input.size(), input.data());
  Ok(output.Resize(room, /*shrink_to_fit=*/false));
  uint8_t* const frame = output.mutable_data();
  const auto body = Ok(context->Compress(input.size(), input.data(), room, frame));
  const auto end = Ok(context->End(room - body.bytes_written, frame + body.bytes_written));
  Assert(body.bytes_read == input.size() && !end.should_retry, "a frame fits in zstd's bound");
  Ok(output.Resize(body.bytes_written + end.bytes_written, /*shrink_to_fit=*/false));
  idle = std::move(context);
}

std::unique_ptr<parquet::PageWriter> WithZstd(std::unique_ptr<parquet::PageWriter> pages) {
  return std::make_unique<ZstdPageWriter>(std::move(pages));
}

std::unique_ptr<parquet::PageReader> WithZstd(std::unique_ptr<parquet::PageReader> pages) {
  return std::make_unique<ZstdPageReader>(std::move(pages));
}

}  // namespace headwater::iceberg
