#include <arrow/api.h>
#include <arrow/csv/api.h>
#include <arrow/io/transform.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/units.h"
#include "codec/records.h"
#include "model/columns.h"

namespace headwater {
namespace {

constexpr int32_t kMaxRowBytes = 4 * kMiB;

[[noreturn]] void FailEncoding() {
  throw Error(ErrorKind::kInput, "it is not UTF-8 text",
              "Save it as UTF-8, or convert it with iconv.");
}

[[noreturn]] void FailDelimiter() {
  throw Error(ErrorKind::kInput,
              "its first row is a single field, so it is a title or the file has another delimiter",
              "Remove any rows above the header, or name the delimiter with --delimiter.");
}

// Arrow lets a quote that is not closed swallow the rows after it.
class QuoteCheck {
 public:
  static constexpr std::string_view kFault = "a quote that opens in line";

  explicit QuoteCheck(char delimiter) : delimiter_(delimiter) {}

  // An empty piece is the end.
  arrow::Result<std::shared_ptr<arrow::Buffer>> operator()(
      const std::shared_ptr<arrow::Buffer>& piece) {
    std::string_view text(*piece);
    if (std::exchange(first_, false) && text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    if (piece->size() == 0 ? state_ != State::kQuoted
                           : std::ranges::all_of(text, [this](char c) { return Take(c); }))
      return piece;
    return arrow::Status::Invalid(kFault, " ", opened_in_, " does not close at the end of a field");
  }

 private:
  enum class State { kFieldStart, kPlain, kQuoted, kAfterQuote };

  bool Take(char c) {
    using enum State;
    line_ += c == '\n' ? 1 : 0;
    if (state_ == kQuoted) {
      if (c == '"') state_ = kAfterQuote;
    } else if (c == delimiter_ || c == '\n' || c == '\r') {
      state_ = kFieldStart;
    } else if (c == '"' && state_ != kPlain) {
      if (state_ == kFieldStart) opened_in_ = line_;
      state_ = kQuoted;
    } else {
      return std::exchange(state_, kPlain) != kAfterQuote;
    }
    return true;
  }

  char delimiter_;
  State state_ = State::kFieldStart;
  bool first_ = true;
  int64_t line_ = 1;
  int64_t opened_in_ = 0;
};

class CsvReader {
 public:
  CsvReader(std::shared_ptr<arrow::io::InputStream> input, char delimiter, int64_t max_bytes)
      : max_bytes_(max_bytes) {
    auto read = arrow::csv::ReadOptions::Defaults();
    read.use_threads = false;
    read.block_size = kMaxRowBytes;
    auto parse = arrow::csv::ParseOptions::Defaults();
    parse.delimiter = delimiter;
    parse.newlines_in_values = true;
    parse.invalid_row_handler = [fault = fault_](const arrow::csv::InvalidRow& row) {
      fault->emplace(row);
      return arrow::csv::InvalidRowResult::Error;
    };
    auto convert = arrow::csv::ConvertOptions::Defaults();
    convert.default_column_type = arrow::utf8();
    convert.null_values = {""};
    convert.strings_can_be_null = true;
    convert.quoted_strings_can_be_null = false;
    input = std::make_shared<arrow::io::TransformInputStream>(input, QuoteCheck(delimiter));
    auto reader = arrow::csv::StreamingReader::Make(arrow::io::default_io_context(),
                                                    std::move(input), read, parse, convert);
    if (reader.status().message().starts_with("Empty CSV")) return;
    reader_ = Checked(std::move(reader));
    ReadHeader();
  }

  std::optional<Records> Next() {
    arrow::RecordBatchVector batches;
    for (int64_t bytes = 0; reader_ && bytes < max_bytes_;) {
      auto batch = Checked(reader_->Next());
      if (!batch) break;
      bytes += BytesOf(*batch);
      if (batch->num_rows() > 0) batches.push_back(std::move(batch));
    }
    if (batches.empty()) return std::nullopt;
    return Records{schema_, std::vector(schema_.fields.size(), Records::Notation::kText),
                   ChangeBatch::Upserts(Concatenate(batches))};
  }

 private:
  void ReadHeader() {
    arrow::util::InitializeUTF8();
    for (const std::string& name : reader_->schema()->field_names()) {
      if (name.contains('\0') || !arrow::util::ValidateUTF8(name)) FailEncoding();
      schema_.fields.push_back({name});
    }
    if (schema_.fields.size() == 1 &&
        schema_.fields[0].name.find_first_of(",;\t|") != std::string::npos)
      FailDelimiter();
  }

  // Arrow's own messages quote the row.
  template <typename T>
  T Checked(arrow::Result<T> result) const {
    if (result.ok() || !result.status().IsInvalid()) return Ok(std::move(result));
    const std::string& message = result.status().message();
    if (message.starts_with(QuoteCheck::kFault)) {
      throw Error(ErrorKind::kInput, message,
                  "Write a quote inside a quoted field as two. Check that the file is whole, and "
                  "has the --delimiter given.");
    }
    if (*fault_ && (*fault_)->expected_columns == 1) FailDelimiter();
    if (*fault_) {
      throw Error(
          ErrorKind::kInput,
          std::format("row {}, counting the header, has {} fields where the header has {}",
                      (*fault_)->number, (*fault_)->actual_columns, (*fault_)->expected_columns),
          "Put a field that holds the delimiter or a line break in double quotes. Check that the "
          "file is whole, is UTF-8, and has the --delimiter given.");
    }
    if (message.contains("UTF8")) FailEncoding();
    throw Error(ErrorKind::kInput, "it is not CSV, or it has a row of over 4 MiB",
                "Look for a quote that is not closed.");
  }

  int64_t max_bytes_;
  std::shared_ptr<std::optional<arrow::csv::InvalidRow>> fault_ =
      std::make_shared<std::optional<arrow::csv::InvalidRow>>();
  std::shared_ptr<arrow::csv::StreamingReader> reader_;
  Schema schema_;
};

}  // namespace

NextRecords ReadCsv(std::shared_ptr<arrow::io::InputStream> input, char delimiter,
                    int64_t max_bytes) {
  return std::bind_front(&CsvReader::Next,
                         std::make_shared<CsvReader>(std::move(input), delimiter, max_bytes));
}

}  // namespace headwater
