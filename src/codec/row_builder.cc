#include "codec/row_builder.h"

#include <arrow/record_batch.h>

#include <format>
#include <ranges>

#include "base/units.h"
#include "codec/declaration.h"
#include "model/table_name.h"

namespace headwater {
namespace {

using State = GrowingColumn::State;

constexpr size_t kMaxNameBytes = 1024;

[[noreturn]] void FailToFit(const Value& value, const GrowingColumn& column) {
  using enum TypeKind;
  const TypeKind kind = column.type()->kind;
  const bool is_time = kind == kTime || kind == kTimestamp || kind == kTimestampTz;
  const char* remedy = "Correct the value, or give the column another type under `columns`.";
  if (is_time && !value.has_text() && column.traits.ticks_per_second == 0) {
    remedy = "If it counts from 1970, say in what with `time_unit`: s, ms, us or ns.";
  } else if (kind == kTimestampTz || kind == kTimestamp) {
    remedy =
        "Write a timestamptz with its zone, as in 2026-01-31T08:00:00Z, and a timestamp with none.";
  } else if (kind == kDecimal && value.kind == Value::Kind::kString) {
    remedy = "If it is from Debezium, say how it is written with `decimals`: base64 or string.";
  }
  FailRecord(std::format("the value of \"{}\" does not fit {}", column.traits.path,
                         kind == kList     ? "a list"
                         : kind == kStruct ? "a struct"
                                           : column.type()->ToString()),
             remedy);
}

}  // namespace

RowBuilder::RowBuilder(const Schema& known, const ColumnRules& rules) : rules_(rules) {
  Load(root_, Type::Struct(known.fields));
  for (const auto& [path, type] : rules.pins) {
    if (!path.contains('.')) Column(path);
  }
  growth_.clear();
  ++attempt_;
}

GrowingColumn& RowBuilder::Column(const std::string& name) {
  GrowingColumn* const known = root_.FindChild(name);
  GrowingColumn& column = known != nullptr ? *known : AddChild(root_, name);
  growth_.clear();
  return column;
}

// A pin has given its type already.
void RowBuilder::Load(GrowingColumn& column, const Type& type) {
  Rank(column);
  if (!column.type()) column.SetType(type);
  if (column.type()->kind != type.kind) return;
  for (const Field& field : type.children) {
    GrowingColumn* const pinned = column.FindChild(field.name);
    Load(pinned != nullptr ? *pinned : AddChild(column, field.name), field.type);
  }
}

void RowBuilder::Rank(GrowingColumn& column) {
  if (column.traits.rank == INT64_MAX) column.traits.rank = next_rank_++;
}

GrowingColumn& RowBuilder::AddField(GrowingColumn& parent, std::string_view name) {
  const bool is_top = &parent == &root_;
  if (is_top && rules_.wants && !rules_.wants(name)) return AddChild(parent, name);
  if (name.empty() || name.contains('\0') || name.size() > kMaxNameBytes)
    FailRecord("a field has no name, a NUL in its name, or a name of over 1 KiB", "Name it.");
  if (columns_ >= rules_.max_columns) {
    FailRecord(std::format("it would give the table more than {} columns",
                           FormatCount(rules_.max_columns)),
               "Raise `max_columns`. If an object's names are really data, keep it as text: "
               "`columns: {NAME: string}`.");
  }
  const std::string folded = FoldCase(name);
  if (folded_names_.contains({&parent, folded}) || (is_top && rules_.reserved.contains(folded))) {
    FailRecord(std::format("SQL could not tell the field \"{}\" from another of the table's", name),
               "Rename it, or leave it out with `exclude`.");
  }
  return AddChild(parent, name);
}

GrowingColumn& RowBuilder::AddChild(GrowingColumn& parent, std::string_view name) {
  const bool is_top = &parent == &root_;
  const bool is_element = parent.type()->kind == TypeKind::kList;
  GrowingColumn& child = parent.AddChild(name);
  growth_.emplace_back(&parent, Growth::kChild);
  GrowingColumn::Traits& traits = child.traits;
  traits.is_ignored = is_top && rules_.wants && !rules_.wants(name);
  if (traits.is_ignored) return child;

  ++columns_;
  folded_names_.emplace(&parent, FoldCase(name));
  const std::string& path = traits.path = is_top ? std::string(name)
                                          : is_element
                                              ? parent.traits.path
                                              : std::format("{}.{}", parent.traits.path, name);
  traits.is_pinned = parent.traits.is_pinned;
  traits.may_widen = parent.traits.may_widen && !rules_.fixed.contains(path);
  traits.is_time = rules_.times.contains(path) || rules_.ticks_per_second.contains(path);
  for (const std::string& scope : {std::string(), path}) {
    if (rules_.ticks_per_second.contains(scope))
      traits.ticks_per_second = rules_.ticks_per_second.at(scope);
  }
  if (!is_element && rules_.pins.contains(path)) {
    traits.is_pinned = true;
    Load(child, rules_.pins.at(path));
    traits.rank = INT64_MAX;
  }
  return child;
}

void RowBuilder::Fit(GrowingColumn& column, const Type& declared) {
  Rank(column);
  if (!column.type()) {
    column.SetType(declared);
    column.traits.typed_in = attempt_;
    growth_.emplace_back(&column, Growth::kType);
    if (declared.kind == TypeKind::kList) AddChild(column, "element");
  }
  if (column.type()->kind != declared.kind || !declared.is_nested()) {
    Widen(column, WiderType(*column.type(), declared));
    return;
  }
  for (const Field& field : declared.children) Fit(Child(column, field.name), field.type);
}

// At once if the column is this row's own, and otherwise once the rest of the row is known to fit.
bool RowBuilder::Widen(GrowingColumn& column, const std::optional<Type>& wider) {
  const GrowingColumn::Traits& traits = column.traits;
  if (!wider || traits.is_pinned || (!traits.may_widen && !column.type()->PromotesTo(*wider)))
    return false;
  if (traits.typed_in == attempt_) return column.Widen(*wider);
  too_narrow_.emplace_back(&column, *wider);
  return false;
}

void RowBuilder::Put(const Value& value, GrowingColumn& column, int64_t row) {
  GrowingColumn::Traits& traits = column.traits;
  if (traits.is_ignored) return;
  if (column.size() > row)
    FailRecord(std::format("it has the field \"{}\" twice", traits.path), "Keep one.");
  column.PadTo(row);
  Rank(column);
  const Declaration* const declared = value.declared;
  if (declared != nullptr && (traits.fitted_to != declared || traits.fitted_in != undone_)) {
    const TypeKind kind = declared->type.kind;
    // A time may be declared as what it is written as.
    if (!traits.is_time ||
        (kind != TypeKind::kString && (kind != TypeKind::kLong || traits.ticks_per_second == 0)))
      Fit(column, declared->type);
    traits.fitted_to = declared;
    traits.fitted_in = undone_;
  }
  if (value.is_null()) return column.AppendEmpty(State::kNull);
  if (!column.type()) Fit(column, InferType(value, traits));

  if (AppendAsIs(value, column)) return;
  const TypeKind kind = column.type()->kind;
  if (kind == TypeKind::kStruct && value.kind == Value::Kind::kObject) {
    for (const Value& field : value.items()) PutField(field, column, row);
    column.AppendNested();
  } else if (kind == TypeKind::kList && value.kind == Value::Kind::kArray) {
    GrowingColumn& elements = *column.children().front();
    for (const Value& element : value.items()) Put(element, elements, elements.size());
    column.AppendNested();
  } else if (!AppendCell(value, rules_.spelling, column)) {
    PutScalar(value, column);
  }
}

// For one that does not fit as the column is.
void RowBuilder::PutScalar(const Value& value, GrowingColumn& column) {
  if (Widen(column, WiderType(*column.type(), value)) && AppendCell(value, rules_.spelling, column))
    return;
  if (!std::ranges::contains(too_narrow_ | std::views::keys, &column)) FailToFit(value, column);
  column.AppendEmpty(State::kNull);
}

void RowBuilder::SetUnavailable(const Value& field) {
  GrowingColumn& column = Child(root_, field.name);
  Set(column, {.declared = field.declared});
  if (column.traits.is_ignored) return;
  column.Truncate(rows_);
  column.AppendEmpty(State::kUnavailable);
}

bool RowBuilder::FinishRow() {
  if (too_narrow_.empty()) {
    growth_.clear();
    ++attempt_;
    ++rows_;
    return true;
  }
  const auto [column, wider] = too_narrow_.front();
  Undo();
  if (!column->Widen(wider)) column->traits.may_widen = false;
  return false;
}

void RowBuilder::Undo() {
  root_.Truncate(rows_);
  for (const auto& [column, growth] : growth_ | std::views::reverse) {
    if (growth == Growth::kType) {
      column->ForgetType();
      continue;
    }
    if (const GrowingColumn& child = *column->children().back(); !child.traits.is_ignored) {
      folded_names_.erase({column, FoldCase(child.name())});
      --columns_;
    }
    column->RemoveLastChild();
  }
  growth_.clear();
  too_narrow_.clear();
  ++attempt_;
  ++undone_;
}

Schema RowBuilder::Finish(bool patches, ChangeBatch& changes) && {
  Schema schema{root_.FullType().value_or(Type()).children};
  arrow::ArrayDataVector columns;
  for (const Field& field : schema.fields) {
    GrowingColumn& column = *root_.FindChild(field.name);
    for (int64_t row = 0; row < rows_; ++row) {
      const State state = column.StateAt(row);
      if ((state == State::kUnavailable || (patches && state == State::kLeftOut)) &&
          changes.ops[row] == Op::kUpsert)
        changes.absent[static_cast<int>(columns.size())].push_back(row);
    }
    columns.push_back(column.Finish(field.type, rows_));
  }
  changes.rows = arrow::RecordBatch::Make(ToArrow(schema), rows_, std::move(columns));
  return schema;
}

}  // namespace headwater
