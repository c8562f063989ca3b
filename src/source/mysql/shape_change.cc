#include "source/mysql/shape_change.h"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <utility>

namespace headwater::mysql {
namespace {

using enum Continuity;

bool SameName(std::string_view a, std::string_view b) { return FoldCase(a) == FoldCase(b); }

std::vector<Column>::iterator FindName(std::vector<Column>& columns, std::string_view name) {
  return std::ranges::find_if(columns,
                              [&](const Column& column) { return SameName(column.name, name); });
}

const Column* FindId(const std::vector<Column>& columns, int64_t id) {
  const auto found = std::ranges::find(columns, id, &Column::id);
  return found == columns.end() ? nullptr : &*found;
}

// What the statements did to one column.
struct Fate {
  int definitions = 0;
  bool is_filled = false;
  bool is_lenient = false;  // A null may have been replaced to fit.
  bool is_padded = false;
};

class Tracing {
 public:
  Tracing(const Shape& before, Shape& now)
      : before_(before),
        now_(now),
        name_(now.table.name.ToString()),
        columns_(before.table.columns),
        last_id_(before.last_id) {}

  ShapeChange Run(std::span<const Redefinition> statements,
                  std::span<const Redefinition> upstream) && {
    for (const auto& [transaction, effect] : statements) {
      if (effect.kind == Effect::Kind::kReplace) return Another("was replaced by another table");
      layouts_.push_back({columns_, transaction});
      if (!effect.alteration.is_understood || !Apply(effect.alteration))
        return Another("was altered by a statement that Headwater does not understand");
    }
    if (!std::ranges::equal(columns_, now_.table.columns, SameName, &Column::name, &Column::name))
      return Another("has other columns than the statements in the binlog lead to");
    Number();
    for (const Column& old : before_.table.columns) {
      if (std::ranges::contains(before_.read, old.id)) CompareColumn(old);
    }
    for (const Column& column : now_.table.columns) {
      if (std::ranges::contains(now_.read, column.id) &&
          !std::ranges::contains(before_.read, column.id))
        CompareNewColumn(column);
    }
    CompareKey(statements);
    CompareRows(statements, upstream);
    return change_;
  }

 private:
  void Note(Continuity continuity, std::string cause) {
    change_.continuity = std::max(change_.continuity, continuity);
    change_.causes.push_back(std::move(cause));
  }

  ShapeChange Another(std::string_view why) const {
    return {{kBroken, {std::format("{} {}", name_, why)}}, /*same_table=*/false};
  }

  std::string Title(const Column& column) const {
    return std::format("column {} of {}", QuoteIdentifier(column.name), name_);
  }

  // As the server does: all old names are looked up at once, and then columns are placed in turn.
  bool Apply(const Alteration& alteration) {
    std::vector<int64_t> ids;
    for (const ColumnEdit& edit : alteration.columns) {
      const auto old = FindName(columns_, edit.from);
      if (!edit.from.empty() && old == columns_.end()) return false;
      ids.push_back(edit.from.empty() ? ++last_id_ : old->id);
    }
    std::vector<std::pair<Column, const ColumnEdit*>> to_place;
    for (const auto& [id, edit] : std::views::zip(ids, alteration.columns)) {
      auto column = std::ranges::find(columns_, id, &Column::id);
      if (column == columns_.end()) column = columns_.insert(column, {.id = id});
      column->name = edit.to;
      if (edit.redefines) Redefine(*column, edit.fills_rows, alteration);
      if (edit.from.empty() || edit.after) to_place.emplace_back(*column, &edit);
      if (edit.from.empty() || edit.to.empty()) columns_.erase(column);
    }
    for (auto& [column, edit] : to_place) {
      std::erase_if(columns_, [&](const Column& other) { return other.id == column.id; });
      auto place = edit->after ? columns_.begin() : columns_.end();
      if (edit->after && !edit->after->empty()) {
        place = FindName(columns_, *edit->after);
        if (place++ == columns_.end()) return false;
      }
      columns_.insert(place, std::move(column));
    }
    for (Column& column : columns_) {
      if (alteration.converts_text && (column.type.name.empty() || !column.type.charset.empty()))
        Redefine(column, /*fills_rows=*/false, alteration);
    }
    return true;
  }

  void Redefine(Column& column, bool fills_rows, const Alteration& alteration) {
    column.type = {};
    Fate& fate = fates_[column.id];
    ++fate.definitions;
    fate.is_filled |= fills_rows;
    fate.is_lenient |= !alteration.is_strict;
    fate.is_padded |= alteration.pads_chars;
  }

  // A column has its final type from its last definition on. Its default then is not known.
  void Number() {
    std::map<int64_t, int64_t> ids;
    for (auto [column, traced] : std::views::zip(now_.table.columns, columns_))
      column.id = ids[column.id] = traced.id;
    for (int64_t& id : now_.read) id = ids.at(id);
    for (int64_t& id : now_.key) id = ids.at(id);
    now_.last_id = last_id_;
    for (Layout& layout : layouts_) {
      for (Column& column : layout.columns) {
        const Column* const last = FindId(now_.table.columns, column.id);
        if (column.type.name.empty() && last != nullptr) column.type = last->type;
        column = {.id = column.id, .name = std::move(column.name), .type = std::move(column.type)};
      }
      now_.earlier.push_back(std::move(layout));
    }
  }

  void CompareColumn(const Column& old) {
    const Column* const column = FindId(now_.table.columns, old.id);
    if (column == nullptr) return Note(kWhole, Title(old) + " was dropped");
    if (column->name != old.name)
      Note(kWhole, std::format("{} was renamed to {}", Title(old), QuoteIdentifier(column->name)));
    if (!std::ranges::contains(now_.read, old.id)) return;
    const Fate fate = fates_[old.id];
    const bool may_fill_nulls = old.nullable && !column->nullable &&
                                (fate.is_lenient || column->type.family() == Family::kTimestamp);
    if (fate.definitions > 1) {
      Note(kBroken, Title(old) + " was defined anew more than once");
    } else if (column->type != old.type) {
      // A time's text gains digits.
      Note(fate.definitions == 0 || !Widens(old.type, column->type) ? kBroken
           : column->type.scale != old.type.scale                   ? kNeedsCopy
                                                                    : kWhole,
           Title(old) + " changed its type");
    }
    if (may_fill_nulls || column->expression != old.expression ||
        (column->is_computed && !old.is_computed) || (fate.is_padded && old.type.name == "char") ||
        HasChangedInputs(old))
      Note(kNeedsCopy, Title(old) + " may have been given new values");
  }

  // Even a change that keeps an input's text may show, as the number of an ENUM's label does.
  bool HasChangedInputs(const Column& generated) const {
    if (generated.expression.empty()) return false;
    const std::string expression = FoldCase(generated.expression);
    return std::ranges::any_of(before_.table.columns, [&](const Column& input) {
      if (input.id == generated.id || !expression.contains(FoldCase(QuoteName(input.name))))
        return false;
      const Column* const now = FindId(now_.table.columns, input.id);
      return now == nullptr || now->type != input.type || now->nullable != input.nullable ||
             now->expression != input.expression ||
             (&input < &generated && HasChangedInputs(input));
    });
  }

  void CompareNewColumn(const Column& column) {
    const Fate fate = fates_[column.id];
    const Continuity continuity = fate.definitions > 1 ? kBroken
                                  : fate.is_filled     ? kNeedsCopy
                                                       : kWhole;
    if (column.id > before_.last_id) return Note(continuity, Title(column) + " was added");
    change_.continuity =
        std::max({change_.continuity, continuity, kNeedsCopy});  // It was not read.
  }

  void CompareKey(std::span<const Redefinition> statements) {
    if (now_.key != before_.key) return Note(kBroken, std::format("the key of {} changed", name_));
    // Rows may have shared a key meanwhile, under another key or none.
    for (const Redefinition& statement : statements) {
      for (const std::string& index : statement.effect.alteration.dropped_indexes) {
        if (SameName(index, before_.key_index))
          return Note(kBroken, std::format("the key's index on {} was replaced", name_));
      }
    }
  }

  void CompareRows(std::span<const Redefinition> statements,
                   std::span<const Redefinition> upstream) {
    bool moved = false;
    bool cascaded = std::ranges::any_of(before_.table.cascades, [&](const Cascade& cascade) {
      return !std::ranges::contains(now_.table.cascades, cascade);
    });
    for (const auto& some : {statements, upstream}) {
      bool added = false;
      for (const Redefinition& statement : some) {
        const Alteration& alteration = statement.effect.alteration;
        cascaded |= added && alteration.drops_constraint;
        added |= alteration.adds_cascade;
      }
    }
    for (const Redefinition& statement : statements)
      moved |= statement.effect.alteration.moves_rows;
    // The columns that cascade are known by their places.
    for (const Redefinition& statement : upstream) {
      cascaded |=
          statement.effect.kind == Effect::Kind::kReplace ||
          std::ranges::any_of(statement.effect.alteration.columns,
                              [](const ColumnEdit& edit) { return edit.after || edit.to.empty(); });
    }
    if (moved)
      Note(
          kNeedsCopy,
          std::format("rows came into {} or left it with a partition, a file or an engine", name_));
    if (cascaded)
      Note(kNeedsCopy, std::format("the foreign keys that cascade to {} changed", name_));
  }

  const Shape& before_;
  Shape& now_;
  std::string name_;
  std::vector<Column> columns_;  // As far as the statements have come.
  int64_t last_id_;
  std::vector<Layout> layouts_;
  std::map<int64_t, Fate> fates_;
  ShapeChange change_;
};

}  // namespace

ShapeChange Trace(const Shape& before, std::span<const Redefinition> statements,
                  std::span<const Redefinition> upstream, Shape& now) {
  return Tracing(before, now).Run(statements, upstream);
}

bool Widens(const ColumnType& from, const ColumnType& to) {
  if (from == to) return true;
  if (!from.is_known() || from.family() != to.family() || from.charset != to.charset ||
      from.is_unsigned != to.is_unsigned)
    return false;
  const auto has_label = [&](const std::string& label) {
    return !from.MayMisspell(label) && std::ranges::contains(to.labels, label);
  };
  switch (to.family()) {
    case Family::kEnum:
      return std::ranges::all_of(from.labels, has_label);
    case Family::kSet:  // Its text is in the order of its labels.
      return std::ranges::all_of(from.labels, has_label) &&
             std::ranges::equal(from.labels, to.labels | std::views::take(from.labels.size()));
    case Family::kText:  // A CHAR loses its last spaces. Only a TEXT is limited in bytes alone.
      return to.size >= from.size &&
             (to.field() == FieldType::kBlob || from.field() != FieldType::kBlob) &&
             (to.field() != FieldType::kChar || from.field() == FieldType::kChar);
    case Family::kBinary:  // A BINARY is padded.
      return to.size >= from.size && to.field() != FieldType::kChar &&
             from.field() != FieldType::kChar &&
             (to.field() == FieldType::kGeometry) == (from.field() == FieldType::kGeometry);
    case Family::kDatetime:
    case Family::kTimestamp:
    case Family::kTime:
      return to.scale >= from.scale;
    case Family::kInteger:
    case Family::kBit:
    case Family::kDecimal:
    case Family::kVector:
      return to.size >= from.size && to.scale == from.scale &&
             LakeType(from, false).PromotesTo(LakeType(to, false));
    default:
      return false;
  }
}

}  // namespace headwater::mysql
