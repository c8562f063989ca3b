#include "iceberg/parquet_writer.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/units.h"
#include "iceberg/column_summary.h"
#include "iceberg/parquet_column.h"
#include "iceberg/parquet_levels.h"
#include "iceberg/parquet_schema.h"

namespace headwater::iceberg {
namespace {

constexpr int64_t kRowGroupBytes = 64 * kMiB;

constexpr int64_t kMinParallelBytes = 2 * kMiB;

// Past these, a manifest describes only the key and our own columns. The footer describes all.
constexpr size_t kColumnsWithMetrics = 100;

// How many code points or bytes of a bound are kept.
constexpr int64_t kManifestBoundLength = 16;
constexpr int64_t kFooterBoundLength = 64;
constexpr int64_t kWholeBound = std::numeric_limits<int64_t>::max();

arrow::Compression::type ToCodec(Compression compression) {
  switch (compression) {
    case Compression::kZstd:
      return arrow::Compression::ZSTD;
    case Compression::kSnappy:
      return arrow::Compression::SNAPPY;
    case Compression::kGzip:
      return arrow::Compression::GZIP;
    case Compression::kNone:
      return arrow::Compression::UNCOMPRESSED;
  }
  std::unreachable();
}

struct RowGroup {
  std::vector<arrow::ArrayVector> columns;
  int64_t rows = 0;
  int64_t bytes = 0;
};

std::vector<RowGroup> SplitIntoRowGroups(const arrow::RecordBatchVector& batches) {
  std::vector<RowGroup> groups;
  for (const auto& batch : batches) {
    for (int64_t begin = 0; begin < batch->num_rows();) {
      if (groups.empty() || groups.back().bytes >= kRowGroupBytes) {
        groups.emplace_back().columns.resize(batch->num_columns());
      }
      RowGroup& group = groups.back();
      const auto bytes_until = [&](int64_t end) {
        int64_t bytes = group.bytes;
        for (const auto& column : batch->column_data()) bytes += PlainBytes(*column, begin, end);
        return bytes;
      };
      const int64_t end = *std::ranges::partition_point(
          std::views::iota(begin + 1, batch->num_rows()),
          [&](int64_t row) { return bytes_until(row) < kRowGroupBytes; });
      for (int i = 0; i < batch->num_columns(); ++i) {
        group.columns[i].push_back(batch->column(i)->Slice(begin, end - begin));
      }
      group.rows += end - begin;
      group.bytes = bytes_until(end);
      begin = end;
    }
  }
  return groups;
}

// One Parquet column of a file.
struct Leaf {
  arrow::ArrayVector Of(const RowGroup& group) const {
    arrow::ArrayVector pieces = group.columns[field];
    if (!path.type.is_nested()) return pieces;
    for (auto& piece : pieces) piece = arrow::MakeArray(Narrow(path, piece->data()));
    return pieces;
  }

  size_t field;
  Field path;
  ColumnSummary summary;
  int64_t bytes = 0;
};

// Builds one file in memory.
class FileWriter {
 public:
  FileWriter(const Schema& schema, const ChunkOptions& options, int64_t expected_bytes)
      : options_(options),
        bytes_(Ok(arrow::AllocateResizableBuffer(expected_bytes))),
        file_(std::make_shared<arrow::io::BufferOutputStream>(bytes_)) {
    columns_.Init(ToParquet(schema));
    footer_ = parquet::FileMetaDataBuilder::Make(&columns_, parquet::default_writer_properties());
    indexes_ = parquet::PageIndexBuilder::Make(&columns_);
    for (size_t field = 0; field < schema.fields.size(); ++field) {
      for (const Field& path : PathsOf(schema.fields[field]))
        leaves_.push_back({field, path, ColumnSummary(LeafOf(path).type)});
    }
    Ok(file_->Write(parquet::kParquetMagic, sizeof parquet::kParquetMagic));
  }

  void Append(const RowGroup& group) {
    entry_.split_offsets.push_back(Ok(file_->Tell()));
    entry_.record_count += group.rows;
    parquet::RowGroupMetaDataBuilder& metadata = *footer_->AppendRowGroup();
    indexes_->AppendRowGroup();
    const bool parallel =
        group.bytes >= kMinParallelBytes && ParallelThreads() >= options_.min_parallel_threads;
    std::vector<ChunkWriter> chunks;
    chunks.reserve(leaves_.size());
    for (int i = 0; i < columns_.num_columns(); ++i) {
      chunks.emplace_back(leaves_[i].path, options_, parallel, file_, *metadata.NextColumnChunk(),
                          *indexes_->GetOffsetIndexBuilder(i));
    }
    if (parallel) {
      ForEachInParallel(columns_.num_columns(),
                        [&](int i) { chunks[i].Encode(leaves_[i].Of(group)); });
    }
    int64_t uncompressed_bytes = 0;
    for (int i = 0; i < columns_.num_columns(); ++i) {
      ChunkWriter chunk = std::move(chunks[i]);
      const int64_t start = Ok(file_->Tell());
      if (!parallel) chunk.Encode(leaves_[i].Of(group));
      uncompressed_bytes += chunk.Finish();
      leaves_[i].bytes += Ok(file_->Tell()) - start;
      if (chunk.summary()) leaves_[i].summary.Merge(*chunk.summary());
    }
    metadata.set_num_rows(group.rows);
    metadata.Finish(uncompressed_bytes);
  }

  DataFile Put(ObjectStore& store, const std::string& path, int64_t bound_length) && {
    indexes_->Finish();
    footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex,
                               indexes_->WriteTo(file_.get()).offset_index_locations);
    parquet::WriteFileMetaData(*footer_->Finish(), file_.get());
    Ok(file_->Close());  // Finish would zero the spare capacity, which is so far untouched.
    store.Put(path, std::string_view(*bytes_));

    entry_.path = path;
    entry_.size_bytes = bytes_->size();
    for (size_t i = 0; i < leaves_.size(); ++i) {
      const Field& field = leaves_[i].path;
      if (i >= kColumnsWithMetrics && !field.required && !field.name.starts_with('_')) continue;
      ColumnMetrics& metrics = entry_.metrics[LeafOf(field).id];
      if (!HasOnPath(field, TypeKind::kList)) metrics = leaves_[i].summary.ToMetrics(bound_length);
      metrics.size_bytes = leaves_[i].bytes;
    }
    return std::move(entry_);
  }

 private:
  const ChunkOptions& options_;
  std::shared_ptr<arrow::ResizableBuffer> bytes_;
  std::shared_ptr<arrow::io::BufferOutputStream> file_;
  parquet::SchemaDescriptor columns_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> indexes_;
  std::vector<Leaf> leaves_;
  DataFile entry_;
};

DataFile WriteFile(ObjectStore& store, const std::string& path, const Schema& schema,
                   const arrow::RecordBatchVector& batches, const ChunkOptions& options,
                   int64_t manifest_bound_length) {
  const std::vector<RowGroup> groups = SplitIntoRowGroups(batches);
  int64_t bytes = 0;
  for (const RowGroup& group : groups) bytes += group.bytes;
  FileWriter writer(schema, options, 16 * kKiB + bytes * 3 / 4);
  for (const RowGroup& group : groups) writer.Append(group);
  return std::move(writer).Put(store, path, manifest_bound_length);
}

}  // namespace

DataFile WriteDataFile(ObjectStore& store, const std::string& path, const Schema& schema,
                       const arrow::RecordBatchVector& batches, Compression compression,
                       int min_parallel_threads) {
  const auto expected = ToArrow(schema);
  for (const auto& batch : batches) {
    Assert(batch->schema()->Equals(*expected), "batches have the schema of their file");
  }
  // Fetching a row decodes a page of each column. Rows that have no key are fetched less, and in
  // runs.
  const int64_t scale = schema.key.empty() ? 4 : 1;
  const ChunkOptions options{.codec = ToCodec(compression),
                             .page_rows = scale * 256,
                             .page_bytes = scale * 16 * kKiB,
                             .bound_length = kFooterBoundLength,
                             .min_parallel_threads = min_parallel_threads};
  return WriteFile(store, path, schema, batches, options, kManifestBoundLength);
}

DataFile WritePositionDeletes(ObjectStore& store, const std::string& path,
                              std::span<const DeletedRows> deletes, Compression compression) {
  // All batches of a data file share one column of copies of its path.
  constexpr int64_t kBatchRows = 1024;
  Assert(std::ranges::is_sorted(deletes, {}, &DeletedRows::data_path), "deletes are sorted");
  const auto schema = ToArrow(PositionDeleteSchema());
  arrow::RecordBatchVector batches;
  for (const auto& [data_path, rows] : deletes) {
    const int64_t count = std::ssize(rows);
    const auto paths =
        Ok(arrow::MakeArrayFromScalar(arrow::StringScalar(data_path), std::min(count, kBatchRows)));
    const arrow::Int64Array positions(
        count, arrow::Buffer::FromVector(std::vector<int64_t>(rows.begin(), rows.end())));
    for (int64_t begin = 0; begin < count; begin += kBatchRows) {
      const int64_t length = std::min(count - begin, kBatchRows);
      batches.push_back(arrow::RecordBatch::Make(
          schema, length, {paths->Slice(0, length), positions.Slice(begin, length)}));
    }
  }
  // These files are only read whole, and readers match them to data files by their bounds.
  const ChunkOptions options{.codec = ToCodec(compression),
                             .page_rows = 16384,
                             .page_bytes = 128 * kKiB,
                             .bound_length = kWholeBound};
  DataFile file = WriteFile(store, path, PositionDeleteSchema(), batches, options, kWholeBound);
  file.content = Content::kPositionDeletes;
  return file;
}

}  // namespace headwater::iceberg
