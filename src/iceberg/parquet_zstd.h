#pragma once

#include <arrow/type_fwd.h>

#include <memory>

namespace parquet {
class PageReader;
class PageWriter;
}  // namespace parquet

// The Parquet library makes a zstd context for each page. That asks the processor for its features,
// which in a virtual machine takes longer than decoding a small page. These keep one per thread.

namespace headwater::iceberg {

// Replaces the contents of `output` with one frame.
void CompressZstd(const arrow::Buffer& input, arrow::ResizableBuffer& output);

// `pages` must have been opened with zstd as its codec.
std::unique_ptr<parquet::PageWriter> WithZstd(std::unique_ptr<parquet::PageWriter> pages);

// `pages` must have been opened with no codec, on a zstd chunk that has no dictionary: the library
// does not pass on the size of one. Damage is a ParquetException.
std::unique_ptr<parquet::PageReader> WithZstd(std::unique_ptr<parquet::PageReader> pages);

}  // namespace headwater::iceberg
