#include "iceberg/parquet_reader.h"

#include <arrow/api.h>
#include <arrow/util/io_util.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/units.h"
#include "iceberg/parquet_cells.h"
#include "iceberg/parquet_fields.h"
#include "iceberg/parquet_layout.h"
#include "iceberg/parquet_pages.h"
#include "iceberg/parquet_schema.h"
#include "model/columns.h"

namespace headwater::iceberg {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using FilePtr = std::shared_ptr<arrow::io::RandomAccessFile>;

constexpr int64_t kScanBatchBytes = 8 * kMiB;
constexpr int64_t kMaxScanBatchRows = 65536;

// A fetch decodes this much of a column at a time, which stays in the processor's cache.
constexpr int64_t kFetchStepBytes = 256 * kKiB;

// A fetch of more columns than this is shared among threads.
constexpr size_t kColumnsPerTask = 64;

Error Unreadable(const std::string& path, std::string_view cause) {
  return {ErrorKind::kInput, std::format("cannot read {}: {}", path, cause),
          "Restore the file, or remove the table's folder to copy the table afresh."};
}

// Runs `read`, and turns what the library throws into an Error that names the file.
template <typename Read>
auto Reading(const std::string& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw error.About(path);
  } catch (const parquet::ParquetStatusException& error) {
    const arrow::Status& status = error.status();
    if (status.IsOutOfMemory() || arrow::internal::ErrnoFromStatus(status) != 0) {
      ThrowStatus(status.WithMessage("cannot read ", path));
    }
    throw Unreadable(path, status.message());
  } catch (const parquet::ParquetException& error) {
    throw Unreadable(path, error.what());
  }
}

ArrayPtr Nulls(const Field& field, int64_t rows) {
  return Ok(arrow::MakeArrayOfNull(ToArrow(field.type), rows));
}

ArrayPtr Join(const arrow::ArrayVector& pieces) {
  return pieces.size() == 1 ? pieces.front() : Ok(arrow::Concatenate(pieces));
}

std::unique_ptr<parquet::arrow::FileReader> OpenDecoder(FilePtr file, const ParquetLayout& layout,
                                                        ChoosePages choose) {
  parquet::ArrowReaderProperties properties;
  properties.set_pre_buffer(false);
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  PARQUET_ASSIGN_OR_THROW(
      auto decoder,
      parquet::arrow::FileReader::Make(
          arrow::default_memory_pool(),
          OpenPages(std::move(file), layout.footer(), std::move(choose)), properties));
  return decoder;
}

// The values in the chosen pages of one column, in order. The field and the decoder outlive it.
class ColumnCursor {
 public:
  ColumnCursor(parquet::arrow::FileReader& decoder, const Field& field,
               const ParquetLayout::Column& column)
      : field_(field) {
    parquet::ParquetFileReader& file = *decoder.parquet_reader();
    if (TextScan::Suits(field, *file.metadata(), column.leaf)) {
      texts_ = std::make_unique<TextScan>(file, column.leaf);
    } else {
      PARQUET_THROW_NOT_OK(decoder.GetColumn(column.field, &reader_));
    }
  }

  ArrayPtr Next(int64_t rows) {
    const auto chunks = Read(rows);
    if (chunks->length() != rows) throw parquet::ParquetException("a column lacks rows");
    return AsField(field_, {Join(chunks->chunks())});
  }

  // The values at the selection's rows, decoding at most `step` rows at a time.
  ArrayPtr Pick(PageSelection& selection, int64_t step) && {
    std::span<uint32_t> rows = selection.rows;
    arrow::ArrayVector picked;
    for (int64_t decoded = 0; decoded < selection.total_rows;) {
      const ArrayPtr values = Next(std::min(step, selection.total_rows - decoded));
      size_t count = 0;
      for (; count < rows.size() && rows[count] < decoded + values->length(); ++count) {
        rows[count] -= decoded;
      }
      if (count > 0) picked.push_back(Take(values, rows.first(count)));
      rows = rows.subspan(count);
      decoded += values->length();
    }
    CheckEnded();
    return Join(picked);
  }

  void CheckEnded() {
    if (Read(1)->length() > 0) throw parquet::ParquetException("a column has too many rows");
  }

 private:
  std::shared_ptr<arrow::ChunkedArray> Read(int64_t rows) {
    if (texts_) return std::make_shared<arrow::ChunkedArray>(texts_->Next(rows));
    std::shared_ptr<arrow::ChunkedArray> chunks;
    PARQUET_THROW_NOT_OK(reader_->NextBatch(rows, &chunks));
    return chunks;
  }

  const Field& field_;
  std::unique_ptr<TextScan> texts_;  // Or else:
  std::unique_ptr<parquet::arrow::ColumnReader> reader_;
};

// The selection's rows of a column, with only one of its leaves.
ArrayPtr PickLeaf(parquet::arrow::FileReader& decoder, int leaf, const PageSelection& selection) {
  std::vector<int> groups;
  for (int group = 0; group < std::ssize(selection.ranges); ++group) {
    if (!selection.ranges[group].empty()) groups.push_back(group);
  }
  PARQUET_ASSIGN_OR_THROW(const auto read, decoder.ReadRowGroups(groups, {leaf}));
  if (read->num_rows() != selection.total_rows)
    throw parquet::ParquetException("a column has too many rows, or too few");
  return Take(Join(read->column(0)->chunks()), selection.rows);
}

arrow::ArrayVector FetchColumns(const FilePtr& file, const ParquetLayout& layout,
                                std::span<const Field> fields, std::span<const uint32_t> rows) {
  if (rows.back() >= layout.rows()) {
    throw parquet::ParquetException(std::format("it has no row {}", rows.back()));
  }
  PageSelection selection;  // Of the column being read.
  const auto choose = [&](int row_group, int) { return std::move(selection.ranges[row_group]); };
  const auto pages = OpenPages(file, layout.footer(), choose);
  std::unique_ptr<parquet::arrow::FileReader> decoder;
  arrow::ArrayVector columns;
  for (const Field& field : fields) {
    const auto column = layout.Find(field.id);
    if (!column) {
      columns.push_back(Nulls(field, std::ssize(rows)));
      continue;
    }
    if (column->leaves > 1) {
      // Each leaf has pages of its own.
      if (!decoder) decoder = OpenDecoder(file, layout, choose);
      arrow::ArrayVector leaves;
      for (int leaf = column->leaf; leaf < column->leaf + column->leaves; ++leaf) {
        selection = layout.Select(*file, leaf, rows);
        leaves.push_back(PickLeaf(*decoder, leaf, selection));
      }
      columns.push_back(AsField(field, leaves));
      continue;
    }
    selection = layout.Select(*file, column->leaf, rows);
    if (CanPickCells(field, *layout.footer(), column->leaf, selection)) {
      columns.push_back(PickCells(field, *pages, column->leaf, selection));
      continue;
    }
    if (!decoder) decoder = OpenDecoder(file, layout, choose);
    int64_t width = 1;
    for (int group = 0; group < layout.row_groups(); ++group) {
      if (selection.ranges[group].empty()) continue;
      width = std::max(width, layout.BytesPerRow(group, column->leaf));
    }
    columns.push_back(
        ColumnCursor(*decoder, field, *column).Pick(selection, 1 + kFetchStepBytes / width));
  }
  return columns;
}

arrow::ArrayVector FetchInParallel(const FilePtr& file, const ParquetLayout& layout,
                                   std::span<const Field> fields, std::span<const uint32_t> rows) {
  if (fields.size() <= kColumnsPerTask) return FetchColumns(file, layout, fields, rows);
  const auto tasks = fields | std::views::chunk(kColumnsPerTask);
  arrow::ArrayVector columns(fields.size());
  ForEachInParallel(static_cast<int>(tasks.size()), [&](int task) {
    std::ranges::move(FetchColumns(file, layout, tasks[task], rows),
                      &columns[task * kColumnsPerTask]);
  });
  return columns;
}

// One pass over a file, which it keeps open.
class Scanner {
 public:
  Scanner(FilePtr file, const ParquetLayout& layout, const Schema& schema)
      : layout_(layout),
        fields_(schema.fields),
        schema_(ToArrow(schema)),
        decoder_(OpenDecoder(std::move(file), layout, [&layout](int row_group, int leaf) {
          return std::vector{layout.RangeOf(row_group, leaf)};
        })) {
    for (const Field& field : fields_) {
      std::optional<ColumnCursor>& cursor = cursors_.emplace_back();
      if (const auto column = layout.Find(field.id)) {
        cursor.emplace(*decoder_, field, *column);
        for (int leaf = 0; leaf < column->leaves; ++leaf) leaves_.push_back(column->leaf + leaf);
      }
    }
  }

  BatchPtr Next() {
    while (rows_left_ == 0) {
      if (next_group_ == layout_.row_groups()) {
        for (std::optional<ColumnCursor>& cursor : cursors_) {
          if (cursor) cursor->CheckEnded();
        }
        return nullptr;
      }
      int64_t width = 1;
      for (const int leaf : leaves_) width += layout_.BytesPerRow(next_group_, leaf);
      batch_rows_ = std::clamp<int64_t>(kScanBatchBytes / width, 1, kMaxScanBatchRows);
      rows_left_ = layout_.RowsOf(next_group_++);
    }
    const int64_t rows = std::min(batch_rows_, rows_left_);
    rows_left_ -= rows;
    arrow::ArrayVector columns(fields_.size());
    for (size_t i = 0; i < fields_.size(); ++i) {
      columns[i] = cursors_[i] ? cursors_[i]->Next(rows) : Nulls(fields_[i], rows);
    }
    return arrow::RecordBatch::Make(schema_, rows, std::move(columns));
  }

 private:
  const ParquetLayout& layout_;
  const std::vector<Field> fields_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<parquet::arrow::FileReader> decoder_;
  std::vector<std::optional<ColumnCursor>> cursors_;  // Nothing for a field that the file lacks.
  std::vector<int> leaves_;
  int next_group_ = 0;
  int64_t rows_left_ = 0;  // Of the current row group.
  int64_t batch_rows_ = 0;
};

Schema SchemaOf(std::span<const Field> fields) {
  return {.fields = {fields.begin(), fields.end()}};
}

}  // namespace

struct ParquetReader::State {
  State(std::shared_ptr<ObjectStore> from, std::string location, const FilePtr& file)
      : store(std::move(from)), path(std::move(location)), layout(file) {}

  std::shared_ptr<ObjectStore> store;
  std::string path;
  ParquetLayout layout;
};

ParquetReader::ParquetReader(std::shared_ptr<ObjectStore> store, std::string path) {
  const FilePtr file = store->Open(path);
  state_ = Reading(path, [&] { return std::make_shared<State>(std::move(store), path, file); });
}

int ParquetReader::column_count() const { return state_->layout.footer()->num_columns(); }

bool ParquetReader::HasOnly(std::span<const Field> fields) const {
  int leaves = 0;
  for (const Field& field : fields)
    leaves += state_->layout.Find(field.id).value_or(ParquetLayout::Column()).leaves;
  return leaves == column_count();
}

int64_t ParquetReader::BytesPerRow() const {
  return Reading(state_->path, [&layout = state_->layout] {
    int64_t bytes = 0;
    for (int group = 0; group < layout.row_groups(); ++group) {
      for (int leaf = 0; leaf < layout.footer()->num_columns(); ++leaf) {
        bytes += layout.BytesPerRow(group, leaf) * layout.RowsOf(group);
      }
    }
    return bytes / std::max<int64_t>(layout.rows(), 1);
  });
}

ParquetReader::NextBatch ParquetReader::Scan(std::span<const Field> fields) const {
  // The file is open from the first call to the one that finds its end.
  struct Progress {
    std::shared_ptr<State> state;
    Schema schema;
    std::optional<Scanner> scanner;
    bool finished = false;
  };
  auto progress = std::make_shared<Progress>(state_, SchemaOf(fields));
  return [progress = std::move(progress)]() -> BatchPtr {
    if (progress->finished) return nullptr;
    const State& state = *progress->state;
    std::optional<Scanner>& scanner = progress->scanner;
    const FilePtr file = scanner ? nullptr : state.store->Open(state.path);
    BatchPtr batch = Reading(state.path, [&] {
      if (!scanner) scanner.emplace(file, state.layout, progress->schema);
      return scanner->Next();
    });
    progress->finished = batch == nullptr;
    if (progress->finished) scanner.reset();
    return batch;
  };
}

BatchPtr ParquetReader::Fetch(std::span<const Field> fields, std::span<const uint32_t> rows) const {
  Assert(std::ranges::is_sorted(rows), "rows to fetch do not descend");
  auto schema = ToArrow(SchemaOf(fields));
  if (rows.empty()) return Ok(arrow::RecordBatch::MakeEmpty(std::move(schema)));
  const FilePtr file = state_->store->Open(state_->path);
  return arrow::RecordBatch::Make(std::move(schema), std::ssize(rows), Reading(state_->path, [&] {
                                    return FetchInParallel(file, state_->layout, fields, rows);
                                  }));
}

void ReadPositionDeletes(
    const std::shared_ptr<ObjectStore>& store, const std::string& path,
    const std::function<void(std::string_view data_path, std::span<const int64_t> rows)>& visit) {
  const auto next = ParquetReader(store, path).Scan(PositionDeleteSchema().fields);
  while (const BatchPtr batch = next()) {
    const arrow::StringArray paths(batch->column_data(0));
    const arrow::Int64Array positions(batch->column_data(1));
    const std::span rows(positions.raw_values(), positions.length());
    if (paths.null_count() > 0 || positions.null_count() > 0 || std::ranges::min(rows) < 0) {
      throw Unreadable(path, "it is not a position delete file");
    }
    for (int64_t begin = 0, end = 0; begin < paths.length(); begin = end) {
      const std::string_view data_path = paths.GetView(begin);
      while (end < paths.length() && paths.GetView(end) == data_path) ++end;
      visit(data_path, rows.subspan(begin, end - begin));
    }
  }
}

}  // namespace headwater::iceberg
