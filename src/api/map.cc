#include "api/map.h"

#include <arrow/api.h>
#include <arrow/io/stdio.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <utility>

#include "api/derived_table.h"
#include "api/read.h"
#include "codec/record_file.h"
#include "derive/mapper.h"
#include "pipeline/ingest_specs.h"

namespace headwater::api {
namespace {

constexpr int64_t kBatchBytes = 8 * kMiB;

class Mapping {
 public:
  Mapping(const Config& config, const std::string& table, std::optional<MessageFormat> format)
      : derived_(config, table),
        rules_{.format = {format.value_or(MessageFormat::kParquet)}, .stops = true} {
    const DerivedSpec& spec = derived_.spec();
    const bool is_in_lake =
        spec.inputs.size() > 1 || iceberg::Table::Load(spec.inputs.front().catalog);
    if (is_in_lake) mapper_.emplace(spec, std::nullopt);
    SetRules(mapper_ ? mapper_->root() : 0);
    if (std::cin.peek() == EOF) return;
    const auto input = std::make_shared<arrow::io::StdinStream>();
    next_messages_ = format ? SplitStream(input, "", rules_.format)
                            : SplitRecords(std::bind_front(ReadArrow, input));
    if (!is_in_lake) {
      if (!ReadMore()) return;
      CompileFor(DecodeSome({}).schema);
    }
    // Every batch must have the same columns.
    columns_ = {Type::Struct(mapper_->given_columns().fields).Bare().children};
    for (const Field& field : columns_.fields) rules_.columns.pins[field.name] = field.type;
    rules_.columns.reserved.clear();
    rules_.columns.wants = [this](std::string_view name) {
      return columns_.Find(name).has_value();
    };
  }

  const std::optional<Mapper>& mapper() const { return mapper_; }

  std::shared_ptr<arrow::RecordBatch> Next() {
    while (true) {
      if (at_.portion > 0 && !ReadMore()) return nullptr;
      const Decoded decoded = DecodeSome(columns_);
      at_ = decoded.end;
      CheckHasValues(*decoded.changes.rows);
      if (auto rows = mapper_.value().Map(decoded.changes.rows); rows->num_rows() > 0) return rows;
    }
  }

 private:
  void CompileFor(const Schema& columns) {
    try {
      mapper_.emplace(derived_.spec(), InputLayout{columns});
    } catch (const Error& error) {
      if (!error.remedy().empty()) throw;
      throw Error(
          error.kind(), error.what(),
          "If the first records have no value for a column, list it under the input's `columns`.");
    }
  }

  void CheckHasValues(const arrow::RecordBatch& rows) {
    has_had_values_ |= std::ranges::any_of(
        rows.columns(), [](const auto& cells) { return cells->null_count() < cells->length(); });
    if (has_had_values_ || rows.num_rows() == 0) return;
    throw Error(
        ErrorKind::kInput,
        "the records have none of the input's columns: " + Joined(ToArrow(columns_)->field_names()),
        "Spell them so, and give CSV a header.");
  }

  void SetRules(size_t input) {
    const TableConfig& table = derived_.lineage.Find(derived_.spec().inputs[input].name);
    rules_.columns =
        table.messages ? ColumnRulesOf(table) : ColumnRules{.pins = table.selection.columns};
    rules_.columns.spelling = {};
    if (table.messages && table.messages->subscription.format.format == rules_.format.format)
      rules_.format = table.messages->subscription.format;
  }

  bool ReadMore() {
    if (!next_messages_) return false;
    do {
      portion_.store = next_messages_(kBatchBytes);
    } while (portion_.store && portion_.store->list.empty());
    if (!portion_.store) return false;
    portion_.messages = portion_.store->list;
    at_ = {};
    return true;
  }

  Decoded DecodeSome(const Schema& known) const {
    Decoded decoded = Decode({&portion_, 1}, at_, known, rules_);
    if (!decoded.failure) return decoded;
    const std::string& remedy = decoded.failure->remedy();
    throw Error(ErrorKind::kInput, decoded.failure->what(),
                remedy.substr(0, remedy.rfind('\n') + 1) + "Mend that record.");
  }

  DerivedTableSpec derived_;
  DecodeRules rules_;
  NextMessages next_messages_;
  Portion portion_{.origin = "stdin"};
  MessageIndex at_{.portion = 1};
  Schema columns_;
  std::optional<Mapper> mapper_;
  bool has_had_values_ = false;
};

}  // namespace

std::optional<QueryResult> Map(const Config& config, const std::string& table,
                               std::optional<MessageFormat> format) {
  const auto mapping = std::make_shared<Mapping>(config, table, format);
  if (!mapping->mapper()) return std::nullopt;
  return SelectAll(mapping->mapper()->columns(), [mapping] { return mapping->Next(); });
}

}  // namespace headwater::api
