#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <simdjson.h>

#include <nlohmann/json.hpp>

#include <deque>
#include <format>
#include <unordered_map>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/units.h"
#include "codec/records.h"

namespace headwater {
namespace {

namespace json = simdjson::ondemand;

constexpr size_t kMaxLineBytes = 32 * kMiB;
constexpr int64_t kReadBytes = kMiB;
constexpr int64_t kBytesPerCell = 8;  // Even an absent one has an offset and a row number.
constexpr std::string_view kSpace = " \t\r\n";

// The lines of a stream, each followed in memory by the padding that the parser reads into.
class Lines {
 public:
  explicit Lines(std::shared_ptr<arrow::io::InputStream> input) : input_(std::move(input)) {}

  // It lasts until the next call.
  std::optional<std::string_view> Next() {
    size_t end = text_.find('\n', begin_);
    while (end == std::string::npos && !ended_ && text_.size() - begin_ <= kMaxLineBytes) {
      text_.erase(0, std::exchange(begin_, 0));
      const size_t searched = text_.size();
      const auto more = Ok(input_->Read(kReadBytes));
      ended_ = more->size() == 0;
      text_.reserve(searched + more->size() + simdjson::SIMDJSON_PADDING);
      text_ += std::string_view(*more);
      end = text_.find('\n', searched);
    }
    if (begin_ >= text_.size()) return std::nullopt;
    ++number_;
    end = std::min(end, text_.size());
    std::string_view line(text_.data() + begin_, end - begin_);
    begin_ = end + 1;
    // Files that were joined with cat have one of these each.
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    return line;
  }

  int64_t number() const { return number_; }

 private:
  std::shared_ptr<arrow::io::InputStream> input_;
  std::string text_;
  size_t begin_ = 0;
  bool ended_ = false;
  int64_t number_ = 0;
};

// A string without its quotes, and anything else as it is written, so that no number is rounded.
// False if it is not JSON, which skipping over it does not show.
bool AppendText(json::value value, simdjson::dom::parser& validator, arrow::StringBuilder& cells) {
  const json::json_type type = value.type();
  std::string_view text =
      type == json::json_type::string ? value.get_string().value() : value.raw_json().value();
  if (type != json::json_type::string) {
    text = text.substr(0, text.find_last_not_of(kSpace) + 1);
    const simdjson::error_code error = validator.parse(text.data(), text.size()).error();
    if (error == simdjson::BIGINT_ERROR ? !nlohmann::json::accept(text)
                                        : error != simdjson::SUCCESS)
      return false;
  }
  Ok(type == json::json_type::null ? cells.AppendNull() : cells.Append(text));
  return true;
}

struct Column {
  // Leaves it with this many rows.
  void SkipTo(int64_t rows) {
    for (int64_t row = cells.length(); row < rows; ++row) absent.push_back(row);
    Ok(cells.AppendNulls(rows - cells.length()));
  }

  std::string name;
  arrow::StringBuilder cells;
  std::vector<uint32_t> absent;
  Records::Notation notation = Records::Notation::kLiteral;
};

class JsonReader {
 public:
  JsonReader(std::shared_ptr<arrow::io::InputStream> input, int64_t max_bytes)
      : lines_(std::move(input)), max_bytes_(max_bytes) {}

  std::optional<Records> Next() {
    by_name_.clear();
    columns_.clear();
    Records records;
    int64_t rows = 0;
    for (int64_t bytes = 0; bytes + rows * std::ssize(columns_) * kBytesPerCell < max_bytes_;) {
      const std::optional<std::string_view> line = lines_.Next();
      if (!line) break;
      if (line->find_first_not_of(kSpace) == std::string_view::npos) continue;
      ReadObject(*line, rows++);
      records.lines.push_back(lines_.number());
      bytes += std::ssize(*line);
    }
    if (rows == 0) return std::nullopt;

    arrow::ArrayVector cells;
    for (Column& column : columns_) {
      column.SkipTo(rows);
      if (!column.absent.empty())
        records.changes.absent[static_cast<int>(cells.size())] = std::move(column.absent);
      cells.push_back(Ok(column.cells.Finish()));
      records.schema.fields.push_back({column.name});
      records.notations.push_back(column.notation);
    }
    records.changes.rows =
        arrow::RecordBatch::Make(ToArrow(records.schema), rows, std::move(cells));
    records.changes.ops.resize(rows, Op::kUpsert);
    return records;
  }

 private:
  [[noreturn]] void Fail(std::string_view problem, const char* remedy) const {
    throw Error(ErrorKind::kInput, std::format("line {} {}", lines_.number(), problem), remedy);
  }

  void ReadObject(std::string_view line, int64_t row) {
    constexpr const char* kOnePerLine =
        "Write one whole object on each line. `jq -c` does that, and `jq -c '.[]'` for an array.";
    if (line.size() > kMaxLineBytes) Fail("is longer than 32 MiB", kOnePerLine);
    try {
      json::document document =
          parser_.iterate(line.data(), line.size(), line.size() + simdjson::SIMDJSON_PADDING);
      for (json::field field : document.get_object()) {
        Column& column = Find(field.unescaped_key());
        if (column.cells.length() > row)
          Fail(std::format("has the field \"{}\" twice", column.name), "Keep one.");
        column.SkipTo(row);
        ReadValue(field.value(), column);
      }
      if (!document.at_end()) Fail("goes on after its object", kOnePerLine);
    } catch (const simdjson::simdjson_error& error) {
      if (error.error() == simdjson::UTF8_ERROR || line.contains('\0'))
        Fail("is not UTF-8 text", "Save the file as UTF-8, or convert it with iconv.");
      Fail("is not a whole JSON object", kOnePerLine);
    }
  }

  Column& Find(std::string_view name) {
    if (const auto found = by_name_.find(name); found != by_name_.end()) return *found->second;
    Column& column = columns_.emplace_back();
    column.name = name;
    by_name_.emplace(column.name, &column);
    return column;
  }

  void ReadValue(json::value value, Column& column) {
    using enum json::json_type;
    const json::json_type type = value.type();
    if (!AppendText(value, validator_, column.cells)) {
      Fail(std::format("has a value of \"{}\" that is not JSON", column.name),
           "Write NaN and infinity as null, or as strings.");
    }
    if (type == string || type == object || type == array)
      column.notation = Records::Notation::kString;
  }

  Lines lines_;
  int64_t max_bytes_;
  json::parser parser_;
  simdjson::dom::parser validator_;
  std::deque<Column> columns_;
  std::unordered_map<std::string_view, Column*> by_name_;
};

}  // namespace

std::shared_ptr<arrow::ListArray> SplitJsonArrays(const arrow::StringArray& texts) {
  json::parser parser;
  simdjson::dom::parser validator;
  const auto elements = std::make_shared<arrow::StringBuilder>();
  arrow::ListBuilder lists(arrow::default_memory_pool(), elements);
  try {
    for (const std::optional<std::string_view> text : texts) {
      Ok(lists.Append(text.has_value()));
      if (!text) continue;
      const simdjson::padded_string padded(*text);
      json::document document = parser.iterate(padded);
      for (auto element : document.get_array()) {
        if (!AppendText(element.value(), validator, *elements)) return nullptr;
      }
      if (!document.at_end()) return nullptr;
    }
  } catch (const simdjson::simdjson_error&) {
    return nullptr;
  }
  return std::static_pointer_cast<arrow::ListArray>(Ok(lists.Finish()));
}

NextRecords ReadJsonLines(std::shared_ptr<arrow::io::InputStream> input, int64_t max_bytes) {
  return std::bind_front(&JsonReader::Next,
                         std::make_shared<JsonReader>(std::move(input), max_bytes));
}

}  // namespace headwater
