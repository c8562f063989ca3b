#include "table/file_writer.h"

#include <arrow/api.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/arrow_status.h"
#include "base/random.h"
#include "model/columns.h"

namespace headwater {

DataFileWriter::DataFileWriter(const iceberg::Table& table, FileOptions options, Sink sink)
    : table_(table), options_(options), sink_(std::move(sink)) {}

void DataFileWriter::Add(const std::shared_ptr<arrow::RecordBatch>& rows,
                         std::span<const uint32_t> tags) {
  const int64_t bytes = BytesOf(*rows);
  if (bytes > options_.max_bytes && tags.size() > 1) {
    const size_t half = tags.size() / 2;
    Add(rows->Slice(0, half), tags.first(half));
    Add(rows->Slice(half), tags.subspan(half));
    return;
  }
  if (gathered_bytes_ + bytes > options_.max_bytes) Flush();
  gathered_bytes_ += bytes;

  const auto schema = ToArrow(table_.schema());
  const arrow::TimestampScalar stamp(written_at_.time_since_epoch().count(),
                                     schema->fields().back()->type());
  arrow::ArrayVector columns = rows->columns();
  columns.push_back(Ok(arrow::MakeArrayFromScalar(stamp, rows->num_rows())));
  Gather(arrow::RecordBatch::Make(schema, rows->num_rows(), std::move(columns)), tags);
}

void DataFileWriter::Gather(const std::shared_ptr<arrow::RecordBatch>& rows,
                            std::span<const uint32_t> tags) {
  const auto groups = iceberg::SplitByPartition(table_.spec(), table_.schema(), *rows);
  for (const iceberg::PartitionRows& group : groups) {
    Gathered& gathered = gathered_[group.partition];
    gathered.batches.push_back(groups.size() == 1 ? rows : Take(rows, group.rows));
    for (const uint32_t row : group.rows) gathered.tags.push_back(tags[row]);
  }
}

void DataFileWriter::Flush() {
  gathered_bytes_ = 0;
  for (const auto& [partition, gathered] : std::exchange(gathered_, {})) {
    const std::string path = std::format("{}/data/{}.parquet", table_.location(), RandomUuid());
    iceberg::DataFile file = iceberg::WriteDataFile(*table_.store(), path, table_.schema(),
                                                    gathered.batches, options_.compression);
    file.partition = partition;
    sink_(std::move(file), gathered.tags);
  }
}

void WriteStagedDeletes(const iceberg::Table& table, const FileSet& files,
                        iceberg::Compression compression, std::vector<iceberg::DataFile>& written) {
  std::map<iceberg::Partition, std::vector<FileNumber>> by_partition;
  for (const FileNumber file : files.with_staged_deletes()) {
    by_partition[files[file].partition].push_back(file);
  }
  for (auto& [partition, numbers] : by_partition) {
    // A huge transaction gets several files, so that its deletes are never all in memory at once.
    constexpr size_t kRowsPerFile = 1'000'000;
    std::ranges::sort(numbers, {}, [&](FileNumber n) -> const auto& { return files[n].path; });
    std::vector<iceberg::DeletedRows> deletes;
    size_t count = 0;
    for (const FileNumber number : numbers) {
      const roaring::Roaring& rows = files[number].staged_deletes;
      deletes.push_back({files[number].path, std::vector<uint32_t>(rows.cardinality())});
      rows.toUint32Array(deletes.back().rows.data());
      count += rows.cardinality();
      if (count < kRowsPerFile && number != numbers.back()) continue;
      const auto path = std::format("{}/data/{}-deletes.parquet", table.location(), RandomUuid());
      written.push_back(iceberg::WritePositionDeletes(*table.store(), path, deletes, compression));
      written.back().partition = partition;
      deletes.clear();
      count = 0;
    }
  }
}

}  // namespace headwater
