#include "pipeline/selection.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include <algorithm>
#include <format>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "model/columns.h"
#include "model/conversion.h"
#include "pipeline/masking.h"
#include "pipeline/selection_plan.h"
#include "sql/predicate.h"

namespace headwater {
namespace {

using Column = std::shared_ptr<arrow::Array>;

// Makes the given rows null, in a copy that holds none of their bytes.
Column Erase(const Column& column, std::span<const uint32_t> rows) {
  if (std::ranges::all_of(rows, [&](uint32_t row) { return column->IsNull(row); })) return column;
  arrow::UInt32Builder indexes;
  Ok(indexes.Reserve(column->length()));
  for (uint32_t row = 0; row < column->length(); ++row) {
    if (!rows.empty() && rows.front() == row) {
      indexes.UnsafeAppendNull();
      rows = rows.subspan(1);
    } else {
      indexes.UnsafeAppend(row);
    }
  }
  UseArrowCompute();
  return Ok(arrow::compute::Take(*column, *Ok(indexes.Finish())));
}

std::vector<uint32_t> RowsWhere(int64_t count, const auto& holds) {
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < count; ++row) {
    if (holds(row)) rows.push_back(row);
  }
  return rows;
}

// Tables store it, so its recipe is versioned. Each text is quoted, to keep the parts apart.
std::string FingerprintOf(const Selection& selection) {
  std::string recipe = QuoteIdentifier(selection.where);
  for (const auto& [name, mask] : selection.mask)
    recipe += std::format(" {} {}", QuoteIdentifier(name), mask == Mask::kHmac ? "hmac" : "redact");
  for (const auto& [name, type] : selection.columns)
    recipe += std::format(" {} {}", QuoteIdentifier(name), type.ToString());
  return "1:" + KeyedDigest(recipe, selection.mask_key);
}

class SelectionShaper final : public Shaper {
 public:
  SelectionShaper(const Selection& selection, const TableDescription& source)
      : source_(source.schema),
        plan_(PlanSelection(selection, source)),
        arrow_schema_(ToArrow(plan_.schema)),
        fingerprint_(FingerprintOf(selection)),
        mask_key_(selection.mask_key),
        changes_nothing_(selection.where.empty() && selection.mask.empty() &&
                         plan_.schema == source_) {
    if (!selection.where.empty()) {
      Schema read;
      for (const int column : plan_.where_columns) read.fields.push_back(source_.fields[column]);
      predicate_.emplace(selection.where, std::move(read));
    }
    if (std::ranges::any_of(plan_.schema.key,
                            [&](int column) { return plan_.kept[column].mask.has_value(); })) {
      cipher_.emplace(mask_key_);
    }
  }

  const Schema& schema() const override { return plan_.schema; }
  std::string Fingerprint() const override { return fingerprint_; }

  ChangeBatch Apply(ChangeBatch changes) override {
    if (changes_nothing_ || !changes.rows) return changes;
    if (predicate_) Filter(changes);
    ShapeColumns(changes);
    ShapeAbsentCells(changes);
    if (changes.source_keys) ShapeSourceKeys(changes);
    return changes;
  }

  std::string RevealSourceKey(std::string_view stored) const override {
    return cipher_ ? cipher_->Decrypt(stored) : std::string(stored);
  }

  std::string ConcealSourceKey(std::string source_key) const override {
    return cipher_ ? cipher_->Encrypt(std::move(source_key)) : source_key;
  }

 private:
  // Changes only the operations.
  void Filter(ChangeBatch& changes) {
    for (const int column : plan_.where_columns) {
      const auto absent = changes.absent.find(column);
      if (absent == changes.absent.end()) continue;
      for (const uint32_t row : absent->second) changes.ops[row] = Op::kReread;
    }
    const auto judged =
        RowsWhere(changes.size(), [&](uint32_t row) { return HasRow(changes.ops[row]); });
    auto cells = Ok(changes.rows->SelectColumns(plan_.where_columns));
    if (std::ssize(judged) < changes.size()) cells = Take(cells, judged);
    const std::vector<bool> verdicts = predicate_->Evaluate(cells);
    for (size_t at = 0; at < judged.size(); ++at) {
      if (!verdicts[at]) changes.ops[judged[at]] = Op::kDelete;
    }
  }

  // Cells that do not count are erased first: a batch may spill to the cache, and a value that is
  // not stored must not fail a conversion.
  void ShapeColumns(ChangeBatch& changes) const {
    const auto bare =
        RowsWhere(changes.size(), [&](uint32_t row) { return !HasRow(changes.ops[row]); });
    arrow::ArrayVector columns;
    for (int column = 0; column < std::ssize(plan_.kept); ++column) {
      const Column cells = changes.rows->column(plan_.kept[column].source);
      columns.push_back(
          ShapeColumn(column, plan_.schema.IsKey(column) ? cells : Erase(cells, bare)));
    }
    changes.rows = arrow::RecordBatch::Make(arrow_schema_, changes.size(), std::move(columns));
  }

  Column ShapeColumn(int column, const Column& cells) const {
    const KeptColumn& kept = plan_.kept[column];
    if (kept.mask == Mask::kHmac) return HmacColumn(*cells, mask_key_);
    if (kept.mask == Mask::kRedact) return RedactColumn(*cells);
    const Field& field = plan_.schema.fields[column];
    Column converted =
        Convert(cells, source_.fields[kept.source].type, field.type, plan_.schema.IsKey(column));
    if (!converted) {
      throw Error(ErrorKind::kInput,
                  std::format("columns: a value of \"{}\" does not fit {}", field.name,
                              field.type.ToString()),
                  "Choose a type that holds every value, such as string.");
    }
    return converted;
  }

  void ShapeAbsentCells(ChangeBatch& changes) const {
    auto in_source = std::exchange(changes.absent, {});
    for (int column = 0; column < std::ssize(plan_.kept); ++column) {
      auto absent = in_source.extract(plan_.kept[column].source);
      if (!absent) continue;
      std::erase_if(absent.mapped(), [&](uint32_t row) { return !HasRow(changes.ops[row]); });
      if (!absent.mapped().empty()) changes.absent[column] = std::move(absent.mapped());
    }
  }

  void ShapeSourceKeys(ChangeBatch& changes) const {
    std::vector<bool> has_absent_cell(changes.size());
    for (const auto& [column, rows] : changes.absent) {
      for (const uint32_t row : rows) has_absent_cell[row] = true;
    }
    const auto needless = RowsWhere(changes.size(), [&](uint32_t row) {
      return !has_absent_cell[row] && changes.ops[row] != Op::kReread;
    });
    if (std::ssize(needless) == changes.size()) {
      changes.source_keys = nullptr;
      return;
    }
    changes.source_keys =
        std::static_pointer_cast<arrow::BinaryArray>(Erase(changes.source_keys, needless));
    if (cipher_) changes.source_keys = cipher_->Encrypt(*changes.source_keys);
  }

  Schema source_;
  SelectionPlan plan_;
  std::shared_ptr<arrow::Schema> arrow_schema_;
  std::string fingerprint_;
  std::string mask_key_;
  bool changes_nothing_;
  std::optional<Predicate> predicate_;
  std::optional<SourceKeyCipher> cipher_;
};

}  // namespace

TableRequest MakeRequest(const TableConfig& table) {
  const Selection& selection = table.selection;
  TableRequest request{.key = table.key};
  for (const auto& [column, type] : selection.columns) {
    if (WantsText(selection, column)) request.as_text.insert(column);
  }
  std::set<std::string> mentioned;
  if (!selection.where.empty()) {
    for (const ColumnMention& mention : ParseCondition(selection.where)) {
      mentioned.insert(FoldCase(mention.name));
    }
  }
  request.shaping = mentioned;
  request.hidden.insert(selection.exclude.begin(), selection.exclude.end());
  for (const std::string& column : selection.mask | std::views::keys) {
    request.hidden.insert(column);
    request.shaping.insert(FoldCase(column));
  }
  for (const std::string& column : selection.columns | std::views::keys)
    request.shaping.insert(FoldCase(column));
  if (selection.include || !selection.exclude.empty()) {
    request.wants = [selection, mentioned](std::string_view column) {
      return Keeps(selection, column) || mentioned.contains(FoldCase(column));
    };
  }
  return request;
}

std::unique_ptr<Shaper> MakeShaper(const TableConfig& table, const TableDescription& source) {
  return std::make_unique<SelectionShaper>(table.selection, source);
}

}  // namespace headwater
