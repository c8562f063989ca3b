#include "pipeline/selection_plan.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <set>

#include "base/error.h"
#include "model/conversion.h"
#include "pipeline/suggestion.h"
#include "sql/predicate.h"

namespace headwater {
namespace {

[[noreturn]] void Refuse(const std::string& message, const std::string& remedy) {
  throw Error(ErrorKind::kConfig, message, remedy);
}

void CheckNames(std::string_view setting, const auto& names, const TableDescription& source) {
  for (const std::string& name : names) {
    if (std::ranges::contains(source.all_columns, name)) continue;
    Refuse(std::format("{}: the source table has no column \"{}\"", setting, name),
           SuggestNearest(name, source.all_columns));
  }
}

// An exact match comes before one that ignores case.
std::string ResolveMention(const std::string& name, const TableDescription& source) {
  if (std::ranges::contains(source.all_columns, name)) return name;
  std::vector<std::string> matches = source.all_columns;
  std::erase_if(matches, [&](const auto& column) { return FoldCase(column) != FoldCase(name); });
  if (matches.size() == 1) return matches[0];
  if (matches.size() > 1) {
    Refuse(std::format(R"(where: "{}" could mean "{}" or "{}")", name, matches[0], matches[1]),
           "Write it in the column's own case.");
  }
  if (IsClockKeyword(name)) RefuseUnstable(name);
  if (name.starts_with("‘") || name.starts_with("“")) {
    Refuse("where: the condition has curly quotes", "Use straight ones: 'text' and \"column\".");
  }
  Refuse(std::format("where: the source table has no column \"{}\"", name),
         SuggestNearest(name, source.all_columns) + " Text goes in single quotes.");
}

std::vector<int> ResolveWhere(const Selection& selection, const TableDescription& source) {
  std::vector<int> columns;
  std::set<std::string> folded;
  for (const ColumnMention& mention : ParseCondition(selection.where)) {
    const std::string name = ResolveMention(mention.name, source);
    const std::optional<int> column = source.schema.Find(name);
    if (!column) {
      Refuse(std::format("where: the column \"{}\" cannot be followed", name),
             "For a generated column, use the columns that it is computed from.");
    }
    // Compared as text, 10 would be less than 9 and nobody would be told.
    if (WantsText(selection, name) && !mention.is_cast) {
      Refuse(std::format("where: the column \"{}\" is read as text, because of `columns`", name),
             std::format("Say what to compare it as, such as {0}::double or {0}::text.",
                         QuoteIdentifier(name)));
    }
    if (std::ranges::contains(columns, *column)) continue;
    if (!folded.insert(FoldCase(name)).second) {
      Refuse(std::format("where: SQL cannot tell \"{}\" from a column that differs in case", name),
             "Use only one of them.");
    }
    columns.push_back(*column);
  }
  return columns;
}

void CheckKeptColumn(const Selection& selection, const std::string& name, bool is_key) {
  if (is_key && std::ranges::contains(selection.exclude, name)) {
    Refuse(std::format("exclude: \"{}\" is part of the key, which tells rows apart", name),
           "To hide its values, mask it with hmac instead.");
  }
  if (FoldCase(name) == "_written_at") {
    Refuse(std::format("the source's column \"{}\" has the name of one that Headwater adds", name),
           is_key ? "Rename it in the source, or choose another `key`."
                  : std::format("Leave it out with `exclude: [{}]`.", name));
  }
}

Type TypeInLake(const Selection& selection, const Field& field, bool is_key) {
  const auto chosen = selection.columns.find(field.name);
  if (const auto mask = selection.mask.find(field.name); mask != selection.mask.end()) {
    if (is_key && mask->second == Mask::kRedact) {
      Refuse(std::format("mask: \"{}\" is part of the key, so it cannot be redacted", field.name),
             "Mask it with hmac, which keeps rows apart.");
    }
    if (chosen != selection.columns.end() && chosen->second.kind != TypeKind::kString) {
      Refuse(std::format("columns: \"{}\" is masked, which makes it a string", field.name),
             "Remove it from `columns` or from `mask`.");
    }
    return {.kind = TypeKind::kString};
  }
  if (chosen == selection.columns.end()) return field.type;
  if (!CanConvert(field.type, chosen->second, is_key)) {
    Refuse(std::format("columns: the {} \"{}\" cannot be turned from {} into {}",
                       is_key ? "key column" : "column", field.name, field.type.ToString(),
                       chosen->second.ToString()),
           "Choose another type. A string holds any value.");
  }
  return chosen->second;
}

}  // namespace

bool Keeps(const Selection& selection, std::string_view column) {
  return (!selection.include || std::ranges::contains(*selection.include, column)) &&
         !std::ranges::contains(selection.exclude, column);
}

bool WantsText(const Selection& selection, const std::string& column) {
  const auto chosen = selection.columns.find(column);
  return chosen != selection.columns.end() && chosen->second.kind == TypeKind::kString;
}

SelectionPlan PlanSelection(const Selection& selection, const TableDescription& source) {
  if (selection.include) CheckNames("include", *selection.include, source);
  CheckNames("exclude", selection.exclude, source);
  CheckNames("mask", std::views::keys(selection.mask), source);
  CheckNames("columns", std::views::keys(selection.columns), source);

  SelectionPlan plan;
  for (int column = 0; column < std::ssize(source.schema.fields); ++column) {
    const Field& field = source.schema.fields[column];
    const bool is_key = source.schema.IsKey(column);
    if (!is_key && !Keeps(selection, field.name)) continue;
    CheckKeptColumn(selection, field.name, is_key);
    plan.schema.fields.push_back({.name = field.name,
                                  .type = TypeInLake(selection, field, is_key),
                                  .required = field.required});
    plan.kept.push_back({.source = column});
    if (selection.mask.contains(field.name)) plan.kept.back().mask = selection.mask.at(field.name);
  }
  for (const int column : source.schema.key) {
    plan.schema.key.push_back(*plan.schema.Find(source.schema.fields[column].name));
  }
  if (!selection.where.empty()) plan.where_columns = ResolveWhere(selection, source);
  return plan;
}

}  // namespace headwater
