#include "table/compaction.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include <algorithm>
#include <format>
#include <numeric>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/faults.h"
#include "model/columns.h"
#include "table/file_scan.h"
#include "table/index.h"
#include "table/own_state.h"

namespace headwater {
namespace {

std::vector<uint32_t> SortedOrder(const arrow::RecordBatch& rows, std::span<const int> columns) {
  UseArrowCompute();
  arrow::FieldVector fields;
  arrow::ArrayVector cells;
  std::vector<arrow::compute::SortKey> keys;
  for (const int column : columns) {
    auto array = rows.column(column);
    keys.emplace_back(static_cast<int>(fields.size()));
    fields.push_back(arrow::field("", array->type()));
    cells.push_back(std::move(array));
  }
  const auto batch = arrow::RecordBatch::Make(arrow::schema(fields), rows.num_rows(), cells);
  const arrow::UInt64Array order(
      Ok(arrow::compute::SortIndices(batch, arrow::compute::SortOptions(keys)))->data());
  return {order.raw_values(), order.raw_values() + order.length()};
}

// Hands rows to a file writer, tagged with their number, and sorted as far as fits in one file.
class Sorter {
 public:
  Sorter(std::vector<int> columns, int64_t max_bytes, DataFileWriter& writer)
      : columns_(std::move(columns)), max_bytes_(max_bytes), writer_(writer) {}

  void Add(const std::shared_ptr<arrow::RecordBatch>& rows) {
    if (columns_.empty()) {
      std::vector<uint32_t> order(rows->num_rows());
      std::ranges::iota(order, 0);
      Hand(rows, std::move(order));
      return;
    }
    if (bytes_ + BytesOf(*rows) > max_bytes_) Flush();
    bytes_ += BytesOf(*rows);
    batches_.push_back(rows);
  }

  void Flush() {
    if (!batches_.empty()) {
      auto rows = Concatenate(std::exchange(batches_, {}));
      std::vector<uint32_t> order = SortedOrder(*rows, columns_);
      rows = Take(rows, order);
      Hand(rows, std::move(order));
    }
    bytes_ = 0;
    writer_.Flush();
  }

 private:
  void Hand(const std::shared_ptr<arrow::RecordBatch>& rows, std::vector<uint32_t> order) {
    for (uint32_t& row : order) row += handed_;
    handed_ += order.size();
    writer_.Add(rows, order);
  }

  std::vector<int> columns_;
  int64_t max_bytes_;
  DataFileWriter& writer_;
  arrow::RecordBatchVector batches_;
  int64_t bytes_ = 0;
  uint32_t handed_ = 0;
};

}  // namespace

std::vector<int> SortColumns(const Schema& schema, std::span<const std::string> names) {
  std::vector<int> columns;
  for (const std::string& name : names) {
    const std::optional<int> column = schema.Find(name);
    if (!column || schema.fields[*column].type.is_nested()) {
      throw Error(ErrorKind::kConfig,
                  std::format("sort_by: \"{}\" is {}", name,
                              column ? "a list or a struct" : "not a column"),
                  "Name columns that the table keeps, and no list or struct.");
    }
    columns.push_back(*column);
  }
  return columns;
}

std::vector<RowLocation> Compaction::Group::PlacesOf(
    const std::function<roaring::Roaring(const Input&)>& choose) const {
  std::vector<RowLocation> places;
  size_t rows_before = 0;
  for (const Input& input : inputs) {
    auto dropped = input.deleted.begin();
    uint32_t dropped_before = 0;
    for (const uint32_t row : choose(input) - input.deleted) {
      for (; dropped != input.deleted.end() && *dropped < row; ++dropped) ++dropped_before;
      places.push_back(moved_to[rows_before + row - dropped_before]);
    }
    rows_before += input.live_rows();
  }
  return places;
}

Compaction::Compaction(const iceberg::Table& table, const FileSet& files,
                       std::span<const FileGroup> groups)
    : table_(table.Clone()) {
  for (const FileGroup& numbers : groups) {
    Group& group = groups_.emplace_back();
    for (const FileNumber number : numbers) group.inputs.push_back({files[number], number});
  }
}

void Compaction::Run(FileOptions options, const std::filesystem::path& cache_dir,
                     const std::stop_token& stop) {
  // Groups are sized by estimate, and one that is a little too large should still give one file.
  options.max_bytes += options.max_bytes / 4;
  try {
    const RowLineage lineage(table_);
    for (Group& group : groups_) Rewrite(group, lineage, options, stop);
    if (!entries_.empty()) {
      std::ranges::sort(entries_, {}, &IndexEntry::key);
      IndexRunWriter run(Index::FolderOf(table_, cache_dir), entries_.size());
      for (const IndexEntry& entry : std::exchange(entries_, {})) run.Add(entry);
      index_ = run.Finish(paths_, table_.current()->sequence_number);
    }
    FaultPoint("compact.written", table_.location());
  } catch (const Error&) {
    for (const std::string& path : paths_) table_.store()->Delete(path);
    throw;
  }
}

void Compaction::Rewrite(Group& group, const RowLineage& lineage, const FileOptions& options,
                         const std::stop_token& stop) {
  const Schema& schema = lineage.schema();
  const std::vector<int> indexed = Index::ColumnsOf(table_);
  std::vector<KeyHash> keys;
  FileOptions named = options;
  if (!std::ranges::all_of(group.inputs, HasOnlyOurRows, &Input::path)) named.ending = kMixedEnding;
  DataFileWriter writer(table_, schema, named, [&](iceberg::DataFile file, auto tags) {
    group.moved_to.resize(keys.size());
    for (uint32_t row = 0; row < tags.size(); ++row) {
      group.moved_to[tags[row]] = {static_cast<FileNumber>(group.outputs.size()), row};
      if (!indexed.empty())
        entries_.push_back({keys[tags[row]], static_cast<uint32_t>(paths_.size()), row});
    }
    paths_.push_back(file.path);
    group.outputs.push_back(std::move(file));
  });
  Sorter sorter(SortColumns(schema, options.sort_by), options.max_bytes, writer);
  for (const Input& input : group.inputs) {
    if (input.live_rows() == 0) continue;
    const NextBatch next = lineage.Scan(input);
    while (const auto rows = next()) {
      if (stop.stop_requested()) throw Error(ErrorKind::kCancelled, "stopped while compacting");
      std::ranges::copy(HashKeys(*rows, indexed), std::back_inserter(keys));
      sorter.Add(rows);
    }
  }
  sorter.Flush();
}

}  // namespace headwater
