#pragma once

#include <arrow/io/interfaces.h>

#include <functional>
#include <memory>
#include <vector>

namespace parquet {
class FileMetaData;
class ParquetFileReader;
}  // namespace parquet

namespace headwater::iceberg {

// The bytes to decode of one column chunk: whole pages in order, with any dictionary first.
using ChoosePages = std::function<std::vector<arrow::io::ReadRange>(int row_group, int column)>;

// A reader to which the file seems to hold only the chosen pages, so that the library's decoders
// work on them unchanged. It verifies their checksums, and keeps little of each column in memory.
// Damage is a ParquetException; a failure to read is an Error.
std::unique_ptr<parquet::ParquetFileReader> OpenPages(
    std::shared_ptr<arrow::io::RandomAccessFile> file,
    std::shared_ptr<parquet::FileMetaData> footer, ChoosePages choose);

}  // namespace headwater::iceberg
