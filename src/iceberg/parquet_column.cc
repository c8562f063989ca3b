#include "iceberg/parquet_column.h"

#include <arrow/api.h>
#include <arrow/util/compression.h>
#include <parquet/column_writer.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"
#include "base/units.h"
#include "iceberg/parquet_levels.h"
#include "iceberg/parquet_schema.h"
#include "iceberg/parquet_zstd.h"
#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

// Every fetch from a column decodes its whole dictionary.
constexpr int64_t kMaxDictionaryBytes = 64 * kKiB;

// Databases store values this large out of line and leave them out of updates, so we fetch them
// often and singly. They compress well enough with a page to themselves.
constexpr int64_t kLargeValueBytes = 2 * kKiB;
constexpr int64_t kLargeValuePageBytes = 4 * kKiB;

// Keeps the run of nulls after an almost full page from being written a row at a time.
constexpr int64_t kMinStepBytes = 256;

constexpr int64_t kLengthBytes = sizeof(int32_t);
constexpr int64_t kUnlimited = std::numeric_limits<int32_t>::max();

arrow::util::CodecOptions OptionsFor(arrow::Compression::type codec) {
  const bool has_levels = arrow::util::Codec::SupportsCompressionLevel(codec);
  return arrow::util::CodecOptions(has_levels ? 1 : arrow::util::kUseDefaultCompressionLevel);
}

// Whether zstd saves a tenth or more on a few pages' worth of fixed-width values; the other codecs
// save no more. Other values are taken to shrink, since their lengths do.
bool Shrinks(const arrow::ArrayVector& pieces, int64_t page_rows) {
  constexpr int64_t kSamples = 4;
  const arrow::ArrayData& piece = *std::ranges::max(pieces, {}, &arrow::Array::length)->data();
  if (piece.type->id() == arrow::Type::BOOL) return false;
  const int64_t width = piece.type->byte_width();
  if (width <= 0 || piece.length < kSamples * page_rows) return true;

  const auto frame = Ok(arrow::AllocateResizableBuffer(0));
  int64_t compressed_bytes = 0;
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    const int64_t row = piece.offset + piece.length * sample / kSamples;
    CompressZstd(arrow::Buffer(piece.buffers[1], row * width, page_rows * width), *frame);
    compressed_bytes += frame->size();
  }
  return compressed_bytes * 10 <= kSamples * page_rows * width * 9;
}

// Whether large values make up most of the bytes.
bool MostlyLargeValues(const arrow::ArrayVector& pieces) {
  if (arrow::is_fixed_width(pieces.front()->type_id())) return false;
  constexpr int64_t kStride = 16;  // So many rows are passed at once if together they are small.
  int64_t balance = 0;
  for (const auto& piece : pieces) {
    for (int64_t begin = 0; begin < piece->length(); begin += kStride) {
      const int64_t end = std::min(begin + kStride, piece->length());
      const int64_t together = PlainBytes(*piece->data(), begin, end);
      balance -= together;
      for (int64_t row = begin; row < end && together >= kLargeValueBytes; ++row) {
        const int64_t bytes = PlainBytes(*piece->data(), row, row + 1);
        if (bytes >= kLargeValueBytes) balance += 2 * bytes;
      }
    }
  }
  return balance > 0;
}

// Parquet's plain form of a bound. It differs from Iceberg's only for decimals.
std::string ToPlain(std::string bound, const parquet::ColumnDescriptor& column) {
  if (!column.logical_type()->is_decimal()) return bound;
  const Int128 unscaled = DecodeDecimal(bound);
  if (column.physical_type() == parquet::Type::INT32)
    return ToBytes(static_cast<int32_t>(unscaled));
  if (column.physical_type() == parquet::Type::INT64)
    return ToBytes(static_cast<int64_t>(unscaled));
  return EncodeDecimal(unscaled, column.type_length());
}

parquet::EncodedStatistics ToStatistics(const ColumnSummary& summary, int64_t bound_length,
                                        const parquet::ColumnDescriptor& column) {
  parquet::EncodedStatistics statistics;
  statistics.set_null_count(summary.nulls());
  if (std::optional<Bounds> bounds = summary.ToBounds(bound_length)) {
    statistics.set_min(ToPlain(std::move(bounds->lower), column));
    statistics.set_max(ToPlain(std::move(bounds->upper), column));
    statistics.is_min_value_exact = bounds->lower_exact;
    statistics.is_max_value_exact = bounds->upper_exact;
    statistics.set_is_signed(column.sort_order() == parquet::SortOrder::SIGNED);
  }
  return statistics;
}

}  // namespace

int64_t PlainBytes(const arrow::ArrayData& column, int64_t begin, int64_t end) {
  const int64_t rows = end - begin;
  if (rows == 0) return 0;
  const arrow::Type::type type = column.type->id();
  if (arrow::is_fixed_width(type)) return rows * std::max(column.type->byte_width(), 1);
  if (type == arrow::Type::STRUCT) {
    int64_t bytes = 0;
    for (const auto& field : column.child_data)
      bytes += PlainBytes(*field, column.offset + begin, column.offset + end);
    return bytes;
  }
  const auto* offsets = column.GetValues<int32_t>(1);
  if (type != arrow::Type::LIST) return rows * kLengthBytes + offsets[end] - offsets[begin];
  return rows + PlainBytes(*column.child_data[0], offsets[begin], offsets[end]);
}

ChunkWriter::ChunkWriter(const Field& field, const ChunkOptions& options, bool buffered,
                         std::shared_ptr<arrow::io::OutputStream> file,
                         parquet::ColumnChunkMetaDataBuilder& metadata,
                         parquet::OffsetIndexBuilder& index)
    : field_(field),
      options_(options),
      buffered_(buffered),
      file_(std::move(file)),
      slot_(metadata),
      index_(index) {}

ChunkWriter::ChunkWriter(ChunkWriter&&) noexcept = default;
ChunkWriter::~ChunkWriter() = default;

void ChunkWriter::Encode(const arrow::ArrayVector& pieces) {
  arrow::ArrayVector flat = pieces;  // But for lists, they have a value for each row.
  if (!HasOnPath(field_, TypeKind::kList)) {
    summary_.emplace(LeafOf(field_).type);
    for (auto& piece : flat) summary_->Add(*(piece = LeafValues(field_, piece)));
  }
  if (LeafOf(field_).type.kind != TypeKind::kBoolean && EncodeWithDictionary(pieces)) return;
  if (MostlyLargeValues(flat)) options_.page_bytes = kLargeValuePageBytes;
  Start(/*dictionary=*/false,
        Shrinks(flat, options_.page_rows) ? options_.codec : arrow::Compression::UNCOMPRESSED);
  for (const auto& piece : pieces) {
    for (int64_t row = 0; row < piece->length();) row = EncodeSome(*piece, row);
  }
}

int64_t ChunkWriter::Finish() {
  const parquet::ColumnDescriptor& column = *slot_.descr();
  if (summary_) slot_.SetStatistics(ToStatistics(*summary_, options_.bound_length, column));
  if (column.physical_type() == parquet::Type::BYTE_ARRAY) {
    slot_.SetSizeStatistics({.unencoded_byte_array_data_bytes = string_bytes_});
  }
  return writer_->Close();
}

void ChunkWriter::Start(bool dictionary, arrow::Compression::type codec) {
  parquet::WriterProperties::Builder properties;
  properties.compression(codec)
      ->max_rows_per_page(options_.page_rows)
      ->write_batch_size(options_.page_rows)
      ->data_pagesize(options_.page_bytes)
      ->dictionary_pagesize_limit(kUnlimited)
      ->enable_write_page_index()
      ->disable_statistics()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  if (!dictionary) properties.disable_dictionary();
  writer_.reset();
  properties_ = properties.build();
  // A builder records its codec when it is made, so we make another over the same footer entry.
  metadata_ = parquet::ColumnChunkMetaDataBuilder::Make(properties_, slot_.descr(),
                                                        const_cast<void*>(slot_.contents()));
  auto pages = parquet::PageWriter::Open(
      file_, codec, metadata_.get(), /*row_group_ordinal=*/-1, /*column_chunk_ordinal=*/-1,
      arrow::default_memory_pool(), buffered_, /*header_encryptor=*/nullptr,
      /*data_encryptor=*/nullptr, /*page_write_checksum_enabled=*/true,
      /*column_index_builder=*/nullptr, &index_, OptionsFor(codec));
  if (codec == arrow::Compression::ZSTD) pages = WithZstd(std::move(pages));
  writer_ = parquet::ColumnWriter::Make(metadata_.get(), std::move(pages), properties_.get());
  plain_bytes_ = 0;
  string_bytes_ = 0;
}

// The library holds pages back until their dictionary is complete, so giving up leaves no trace.
// Pages of indexes are too small to gain from compression.
bool ChunkWriter::EncodeWithDictionary(const arrow::ArrayVector& pieces) {
  Start(/*dictionary=*/true, arrow::Compression::UNCOMPRESSED);
  for (const auto& piece : pieces) {
    for (int64_t row = 0; row < piece->length();) {
      row = EncodeSome(*piece, row);
      if (writer_->estimated_buffered_dict_bytes() > kMaxDictionaryBytes) return false;
    }
  }
  return plain_bytes_ > 0 && writer_->estimated_buffered_dict_bytes() * 4 <= plain_bytes_;
}

// Writes rows from `begin` up to the one that fills the page, and returns where it stopped. The
// library looks at a page's size only between writes, so this keeps pages of wide values small.
int64_t ChunkWriter::EncodeSome(const arrow::Array& piece, int64_t begin) {
  const int64_t room =
      std::max(options_.page_bytes - writer_->estimated_buffered_value_bytes(), kMinStepBytes);
  const auto ends = std::views::iota(begin + 1, std::min(piece.length(), begin + room) + 1);
  const int64_t end = *std::ranges::partition_point(ends.begin(), ends.end() - 1, [&](int64_t row) {
    return PlainBytes(*piece.data(), begin, row) < room;
  });

  const LeveledValues leveled = ToLevels(field_, piece.Slice(begin, end - begin));
  const arrow::Array& values = *leveled.values;
  parquet::ArrowWriteContext context(arrow::default_memory_pool(),
                                     parquet::default_arrow_writer_properties().get());
  Ok(writer_->WriteArrow(leveled.definitions.empty() ? nullptr : leveled.definitions.data(),
                         leveled.repetitions.empty() ? nullptr : leveled.repetitions.data(),
                         std::max(std::ssize(leveled.definitions), values.length()), values,
                         &context, !LeafOf(field_).required));

  const int64_t present = values.length() - values.null_count();
  if (arrow::is_binary_like(values.type_id())) {
    const int64_t bytes = static_cast<const arrow::BinaryArray&>(values).total_values_length();
    string_bytes_ += bytes;
    plain_bytes_ += bytes + present * kLengthBytes;
  } else {
    plain_bytes_ += present * values.type()->byte_width();
  }
  return end;
}

}  // namespace headwater::iceberg
