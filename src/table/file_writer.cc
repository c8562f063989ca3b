#include "table/file_writer.h"

#include <arrow/api.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "model/columns.h"
#include "table/own_state.h"

namespace headwater {

DataFileWriter::DataFileWriter(const iceberg::Table& table, const Schema& schema,
                               FileOptions options, Sink sink)
    : table_(table), schema_(schema), options_(std::move(options)), sink_(std::move(sink)) {}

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

  const auto schema = ToArrow(schema_);
  if (rows->num_columns() == schema->num_fields()) {
    Gather(rows, tags);
    return;
  }
  const arrow::TimestampScalar stamp(written_at_.time_since_epoch().count(),
                                     schema->fields().back()->type());
  arrow::ArrayVector columns = rows->columns();
  columns.push_back(Ok(arrow::MakeArrayFromScalar(stamp, rows->num_rows())));
  Gather(arrow::RecordBatch::Make(schema, rows->num_rows(), std::move(columns)), tags);
}

void DataFileWriter::Gather(const std::shared_ptr<arrow::RecordBatch>& rows,
                            std::span<const uint32_t> tags) {
  const auto groups = iceberg::SplitByPartition(table_.spec(), schema_, *rows);
  for (const iceberg::PartitionRows& group : groups) {
    Gathered& gathered = gathered_[group.partition];
    gathered.batches.push_back(groups.size() == 1 ? rows : Take(rows, group.rows));
    for (const uint32_t row : group.rows) gathered.tags.push_back(tags[row]);
  }
}

void DataFileWriter::Flush() {
  gathered_bytes_ = 0;
  for (const auto& [partition, gathered] : std::exchange(gathered_, {})) {
    const std::string path = NewFileLocation(table_, options_.ending);
    iceberg::DataFile file =
        iceberg::WriteDataFile(*table_.store(), path, schema_, gathered.batches,
                               options_.compression, options_.min_parallel_threads);
    file.partition = partition;
    sink_(std::move(file), gathered.tags);
  }
}

}  // namespace headwater
