#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "iceberg/column_summary.h"
#include "model/schema.h"

namespace parquet {
class ColumnChunkMetaDataBuilder;
class ColumnWriter;
class OffsetIndexBuilder;
class WriterProperties;
}  // namespace parquet

namespace headwater::iceberg {

struct ChunkOptions {
  arrow::Compression::type codec{};  // For the columns that it shrinks.
  int64_t page_rows = 0;
  int64_t page_bytes = 0;  // A page ends with the value that reaches this, before compression.
  int64_t bound_length = 0;
  int min_parallel_threads = 3;  // With fewer, a row group's columns are encoded in turn.
};

// About the bytes that rows [begin, end) take in Parquet's plain encoding. It costs no scan.
int64_t PlainBytes(const arrow::ArrayData& column, int64_t begin, int64_t end);

// Writes one column of one row group, in the encoding that suits its values. The Parquet library's
// own file writer has one page layout for all columns, and cannot be given statistics.
class ChunkWriter {
 public:
  // `field` is one of PathsOf. Everything passed by reference must outlive this. A chunk that is
  // `buffered` leaves the file alone until Finish, so that several can be encoded at the same time.
  ChunkWriter(const Field& field, const ChunkOptions& options, bool buffered,
              std::shared_ptr<arrow::io::OutputStream> file,
              parquet::ColumnChunkMetaDataBuilder& metadata, parquet::OffsetIndexBuilder& index);
  ChunkWriter(ChunkWriter&&) noexcept;
  ~ChunkWriter();

  // Takes all the values, of which there must be some.
  void Encode(const arrow::ArrayVector& pieces);

  // Completes the chunk in the file, and its metadata. Returns its uncompressed size.
  int64_t Finish();

  // Nothing for a list.
  const std::optional<ColumnSummary>& summary() const { return summary_; }

 private:
  void Start(bool dictionary, arrow::Compression::type codec);
  bool EncodeWithDictionary(const arrow::ArrayVector& pieces);
  int64_t EncodeSome(const arrow::Array& piece, int64_t begin);

  const Field& field_;
  ChunkOptions options_;
  bool buffered_;
  std::shared_ptr<arrow::io::OutputStream> file_;
  parquet::ColumnChunkMetaDataBuilder& slot_;
  parquet::OffsetIndexBuilder& index_;
  std::optional<ColumnSummary> summary_;

  // Of the encoding last started.
  std::shared_ptr<parquet::WriterProperties> properties_;
  std::unique_ptr<parquet::ColumnChunkMetaDataBuilder> metadata_;
  std::shared_ptr<parquet::ColumnWriter> writer_;
  int64_t plain_bytes_ = 0;   // Of the values written, were they plain.
  int64_t string_bytes_ = 0;  // The same, of strings and binary, without their lengths.
};

}  // namespace headwater::iceberg
