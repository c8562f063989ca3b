#include "pipeline/record_changes.h"

#include <arrow/api.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>
#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "codec/message_decoder.h"
#include "model/conversion.h"

namespace headwater {
namespace {

using Column = std::shared_ptr<arrow::Array>;

// Nothing for a record that is to be skipped.
const std::map<std::string_view, std::optional<Op>> kOps = {
    {"insert", Op::kUpsert},       {"update", Op::kUpsert}, {"upsert", Op::kUpsert},
    {"update_after", Op::kUpsert}, {"delete", Op::kDelete}, {"update_before", std::nullopt}};

// Arrow also reads hex, which wraps around, and a float or a double rounds a long whole number.
bool ChangesANumber(const Column& cells, const Type& from, const Column& converted,
                    const Type& to) {
  using enum TypeKind;
  const bool rounds =
      (to.kind == kFloat || to.kind == kDouble) && from.kind != kFloat && from.kind != kDouble;
  if (!rounds && (from.kind != kString || (to.kind != kInt && to.kind != kLong))) return false;
  const arrow::StringArray texts(Convert(cells, from, {kString}, /*is_key=*/false)->data());
  const auto doubles = rounds ? std::static_pointer_cast<arrow::DoubleArray>(
                                    Convert(converted, to, {kDouble}, /*is_key=*/false))
                              : nullptr;
  for (int64_t row = 0; row < texts.length(); ++row) {
    const std::string_view text = texts[row].value_or("");
    if (text.find_first_of("xX") != std::string_view::npos) return true;
    const std::string_view digits =
        text.substr(std::min(text.find_first_not_of("+-0"), text.size()));
    if (!rounds || digits.size() < 8 ||
        digits.find_first_not_of("0123456789") != std::string_view::npos)
      continue;
    if (digits != std::format("{:.0f}", std::abs(doubles->Value(row)))) return true;
  }
  return false;
}

// Null if a value does not fit.
Column TryConvert(const Column& cells, const Type& from, const Type& to, bool is_key) {
  if (from == to) return cells;
  if (cells->null_count() == cells->length())
    return Ok(arrow::MakeArrayOfNull(ToArrow(to), cells->length()));
  if (from.kind == TypeKind::kString && to.kind == TypeKind::kList) {
    const auto lists = SplitJsonArrays(static_cast<const arrow::StringArray&>(*cells));
    const Column elements =
        lists ? TryConvert(lists->values(), from, to.element(), is_key) : nullptr;
    if (!elements) return nullptr;
    return std::make_shared<arrow::ListArray>(ToArrow(to), lists->length(), lists->value_offsets(),
                                              elements, lists->null_bitmap(), lists->null_count());
  }
  // 007 and 7 may be two keys to whoever wrote them, while two spellings of a time are one.
  const bool as_written = is_key && (to.kind == TypeKind::kInt || to.kind == TypeKind::kLong);
  const Column converted =
      CanConvert(from, to, is_key) ? Convert(cells, from, to, as_written) : nullptr;
  return converted && !ChangesANumber(cells, from, converted, to) ? converted : nullptr;
}

class Translation {
 public:
  Translation(const Records& records, int64_t before) : records_(records), before_(before) {}

  [[noreturn]] void Fail(int64_t row, std::string_view problem, const std::string& remedy) const {
    throw Error(ErrorKind::kInput,
                records_.lines.empty() ? std::format("record {}: {}", before_ + row + 1, problem)
                                       : std::format("line {}: {}", records_.lines[row], problem),
                remedy);
  }

  Column Read(int column, const Type& type, bool is_key = false) const {
    const Field& field = records_.schema.fields[column];
    const Column cells = records_.changes.rows->column(column);
    if (Column converted = TryConvert(cells, field.type, type, is_key)) return converted;
    const int64_t row = *std::ranges::partition_point(
        std::views::iota(int64_t{0}, cells->length() - 1), [&](int64_t last) {
          return TryConvert(cells->Slice(0, last + 1), field.type, type, is_key) != nullptr;
        });
    Fail(row, std::format("the value of \"{}\" does not fit {}", field.name, type.ToString()),
         type.kind == TypeKind::kTimestampTz ? "Write it with its zone, as in 2026-01-31T08:00:00Z."
                                             : "Correct the value. A column keeps its type, which "
                                               "`columns` can set before its first write.");
  }

  void RequireValues(const std::string& name, std::string_view role) const {
    const Column cells = records_.changes.rows->GetColumnByName(name);
    for (int64_t row = 0; row < records_.changes.size(); ++row) {
      if (cells && cells->IsValid(row)) continue;
      Fail(row,
           std::format("\"{}\" is {}, and it is {}", name, role,
                       cells ? "missing or null" : "not among the fields"),
           "Give it a value in every record. Names must match exactly, in case and spaces too.");
    }
  }

  // Returns the records that are not skipped.
  std::vector<uint32_t> ReadOps(const RecordRules& rules, std::vector<Op>& ops) const {
    const auto read = [&](const char* name, TypeKind kind) {
      const std::optional<int> column = records_.schema.Find(name);
      return column && rules.IsOwn(name) ? Read(*column, {kind}) : nullptr;
    };
    const auto names =
        std::static_pointer_cast<arrow::StringArray>(read(kOpColumn, TypeKind::kString));
    const auto marks =
        std::static_pointer_cast<arrow::BooleanArray>(read(kDeletedColumn, TypeKind::kBoolean));
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < ops.size(); ++row) {
      const auto op = kOps.find(names ? (*names)[row].value_or("upsert") : "upsert");
      if (op == kOps.end())
        Fail(row, "its _op is not known",
             "Use insert, update, upsert or delete, or what `changes` prints.");
      if (!op->second) continue;
      ops[row] = marks && (*marks)[row].value_or(false) ? Op::kDelete : *op->second;
      if (ops[row] == Op::kDelete && !rules.may_delete) {
        Fail(row, "it is a delete",
             rules.key.empty() ? "A table with no key only grows."
                               : "Only its source deletes this table's rows.");
      }
      kept.push_back(row);
    }
    return kept;
  }

 private:
  const Records& records_;
  int64_t before_;
};

}  // namespace

bool RecordRules::IsOwn(const std::string& name) const {
  return name == kOpColumn || std::ranges::contains(table.OwnColumns(), name, &Field::name);
}

ChangeBatch RecordRules::ToChanges(const Records& records, int64_t before) const {
  const Translation translation(records, before);
  ChangeBatch changes{.ops = records.changes.ops};
  Schema schema;
  arrow::ArrayVector columns;
  std::set<std::string_view> names;
  for (int column = 0; column < std::ssize(records.schema.fields); ++column) {
    const std::string& name = records.schema.fields[column].name;
    const bool unnamed = name.empty() || name.contains('\0');
    if (unnamed || !names.insert(name).second) {
      throw Error(ErrorKind::kInput,
                  unnamed ? std::format("column {} has no name, or a NUL in it", column + 1)
                          : std::format("it has two columns named \"{}\"", name),
                  "Name each column once, or leave that one out.");
    }
    if (!types.contains(name)) continue;
    if (records.changes.absent.contains(column))
      changes.absent[static_cast<int>(columns.size())] = records.changes.absent.at(column);
    schema.fields.push_back({name, types.at(name)});
    columns.push_back(translation.Read(column, types.at(name), std::ranges::contains(key, name)));
  }
  for (const std::string& name : key) translation.RequireValues(name, "part of the key");
  if (!table.order_by.empty()) translation.RequireValues(table.order_by, "the order_by column");
  changes.rows = arrow::RecordBatch::Make(ToArrow(schema), changes.size(), std::move(columns));

  const std::vector<uint32_t> kept = translation.ReadOps(*this, changes.ops);
  for (auto& rows : changes.absent | std::views::values) {
    std::erase_if(rows, [&](uint32_t row) { return changes.ops[row] == Op::kDelete; });
  }
  return std::ssize(kept) == changes.size() ? changes : changes.Select(kept);
}

}  // namespace headwater
