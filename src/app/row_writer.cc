#include "app/row_writer.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <parquet/arrow/writer.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <utility>

#include "app/cell_text.h"
#include "app/console.h"
#include "app/text_table.h"
#include "app/yson_rows.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/units.h"
#include "model/columns.h"

namespace headwater::app {
namespace {

// A table's columns are sized by about this much of it.
constexpr int64_t kTablePageBytes = kMiB;
constexpr int64_t kRowGroupBytes = 16 * kMiB;

void WriteTable(const QueryResult& result, const ByteSink& sink) {
  std::vector<TextTable::Column> columns;
  for (const auto& field : result.schema->fields()) {
    const auto type = field->type()->id();
    columns.push_back({field->name(), arrow::is_numeric(type) || arrow::is_decimal(type)});
  }
  TextTable table(std::move(columns));
  int64_t pending_bytes = 0;
  while (const auto batch = result.next()) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      std::vector<std::string> cells;
      for (const auto& column : batch->columns()) {
        pending_bytes +=
            1 + std::ssize(cells.emplace_back(CellText(*column, row).value_or("NULL")));
      }
      table.AddRow(std::move(cells));
      if (pending_bytes < kTablePageBytes) continue;
      sink(table.Flush());
      pending_bytes = 0;
    }
  }
  sink(table.Flush());
}

// A plan is a drawing, which a table would put on one line.
bool IsPlan(const arrow::Schema& schema) {
  return schema.field_names() == std::vector<std::string>{"explain_key", "explain_value"};
}

void WritePlan(const QueryResult& result, const ByteSink& sink) {
  while (const auto batch = result.next()) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      sink(CellText(*batch->column(1), row).value_or(""));
    }
  }
}

void AppendCsvField(std::string_view text, std::string& csv) {
  if (!text.empty() && text.find_first_of(",\"\r\n") == std::string_view::npos) {
    csv += text;
    return;
  }
  csv += '"';
  for (const char c : text) csv.append(c == '"' ? 2 : 1, c);
  csv += '"';
}

void WriteCsv(const QueryResult& result, const ByteSink& sink) {
  std::string csv;
  for (const auto& field : result.schema->fields()) {
    AppendCsvField(field->name(), csv);
    csv += ',';
  }
  csv.back() = '\n';
  while (const auto batch = result.next()) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      for (const auto& column : batch->columns()) {
        if (const auto text = CellText(*column, row)) AppendCsvField(*text, csv);
        csv += ',';
      }
      csv.back() = '\n';
    }
    sink(csv);
    csv.clear();
  }
  sink(csv);
}

void WriteJsonLines(const QueryResult& result, const ByteSink& sink) {
  while (const auto batch = result.next()) {
    const auto objects = Ok(batch->ToStructArray());
    std::string json;
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      AppendJson(*objects, row, json);
      json += '\n';
    }
    sink(json);
  }
}

// Gathers what a library writes, so that the sink's exceptions need not pass through that library.
class GatheredBytes final : public arrow::io::OutputStream {
 public:
  arrow::Status Write(const void* data, int64_t size) override {
    bytes_.append(static_cast<const char*>(data), size);
    position_ += size;
    return {};
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

  std::string Take() { return std::exchange(bytes_, {}); }

 private:
  std::string bytes_;
  int64_t position_ = 0;
};

void WriteParquet(const QueryResult& result, const ByteSink& sink) {
  const auto bytes = std::make_shared<GatheredBytes>();
  auto opened = parquet::arrow::FileWriter::Open(
      *result.schema, arrow::default_memory_pool(), bytes,
      parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build());
  if (opened.status().IsNotImplemented()) {
    throw Error(ErrorKind::kConfig, "Parquet cannot hold this result: " + opened.status().message(),
                "Cast that column to text, or use --format arrow.");
  }
  const auto writer = Ok(std::move(opened));
  int64_t group_bytes = 0;
  while (const auto batch = result.next()) {
    if (group_bytes >= kRowGroupBytes) {
      Ok(writer->NewBufferedRowGroup());
      group_bytes = 0;
      sink(bytes->Take());
    }
    Ok(writer->WriteRecordBatch(*batch));
    group_bytes += BytesOf(*batch);
  }
  Ok(writer->Close());
  sink(bytes->Take());
}

void WriteArrow(const QueryResult& result, const ByteSink& sink) {
  const auto bytes = std::make_shared<GatheredBytes>();
  const auto writer = Ok(arrow::ipc::MakeStreamWriter(bytes, result.schema));
  while (const auto batch = result.next()) {
    Ok(writer->WriteRecordBatch(*batch));
    sink(bytes->Take());
  }
  Ok(writer->Close());
  sink(bytes->Take());
}

}  // namespace

void WriteRows(const QueryResult& result, Format format, const ByteSink& sink) {
  switch (format) {
    case Format::kTable:
      return IsPlan(*result.schema) ? WritePlan(result, sink) : WriteTable(result, sink);
    case Format::kCsv:
      return WriteCsv(result, sink);
    case Format::kJsonLines:
      return WriteJsonLines(result, sink);
    case Format::kParquet:
      return WriteParquet(result, sink);
    case Format::kArrow:
      return WriteArrow(result, sink);
    case Format::kYson:
    case Format::kBinaryYson:
      while (const auto batch = result.next()) sink(ToYson(*batch, format == Format::kBinaryYson));
  }
}

void CheckPrintable(Format format) {
  if ((format == Format::kParquet || format == Format::kArrow || format == Format::kBinaryYson) &&
      isatty(STDOUT_FILENO) != 0) {
    throw Error(ErrorKind::kConfig, "that format is binary, and stdout is a terminal",
                "Send it to a file or a pipe, such as: > rows.parquet");
  }
}

void PrintRows(const api::Rows& rows, Format format) {
  for (const std::string& note : rows.notes) spdlog::info("{}", note);
  for (const TableName& table : rows.incomplete) {
    spdlog::warn("{} is still being copied, so rows may be missing", table.ToString());
  }
  WriteRows(rows.result, format, Print);
}

}  // namespace headwater::app
