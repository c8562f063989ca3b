#include "table/definition.h"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "model/table_name.h"
#include "table/own_state.h"

namespace headwater {
namespace {

constexpr const char* kOrderByProperty = "headwater.order-by";
constexpr const char* kOnDeleteProperty = "headwater.on-delete";

constexpr size_t kMaxColumns = 10'000;

void CheckOrderBy(const Schema& columns, const std::string& name) {
  using enum TypeKind;
  const std::optional<int> column = columns.Find(name);
  if (column && !columns.IsKey(*column) &&
      std::ranges::contains(std::array{kInt, kLong, kDate, kTimestamp, kTimestampTz},
                            columns.fields[*column].type.kind)) {
    return;
  }
  throw Error(
      ErrorKind::kConfig,
      std::format("order_by: \"{}\" is {}", name,
                  !column                  ? "not a column"
                  : columns.IsKey(*column) ? "part of the key"
                                           : "of type " + columns.fields[*column].type.ToString()),
      "Name a whole number, a date or a timestamp. `columns` sets a column's type.");
}

}  // namespace

void CheckNames(const Schema& schema) {
  if (schema.fields.size() > kMaxColumns) {
    throw Error(
        ErrorKind::kConfig, std::format("a table has at most {} columns", FormatCount(kMaxColumns)),
        "Keep names that are really data inside a nested object, which becomes one column.");
  }
  std::map<std::string, std::string> seen;
  for (const Field& field : schema.fields) {
    const auto [other, is_new] = seen.emplace(FoldCase(field.name), field.name);
    if (is_new) continue;
    throw Error(
        ErrorKind::kConfig,
        std::format(
            "the table would have the columns \"{}\" and \"{}\", which SQL cannot tell apart",
            other->second, field.name),
        "Rename one of them, or leave it out.");
  }
}

TableRules TableRules::Of(const iceberg::Properties& properties) {
  return {properties.contains(kOrderByProperty) ? properties.at(kOrderByProperty) : "",
          properties.contains(kOnDeleteProperty)};
}

std::vector<Field> TableRules::OwnColumns() const {
  std::vector<Field> fields;
  if (marks_deletes) fields.push_back({.name = kDeletedColumn, .type = {TypeKind::kBoolean}});
  if (!order_by.empty()) fields.push_back({.name = kOrderColumn, .type = {TypeKind::kBinary}});
  fields.push_back({.name = kWrittenAtColumn, .type = {TypeKind::kTimestampTz}});
  return fields;
}

iceberg::Definition Define(Schema columns, const TableRules& rules,
                           std::span<const std::string> partition_by) {
  iceberg::Definition definition;
  if (!rules.order_by.empty()) {
    CheckOrderBy(columns, rules.order_by);
    definition.properties[kOrderByProperty] = rules.order_by;
  }
  if (rules.marks_deletes) definition.properties[kOnDeleteProperty] = "mark";
  for (Field& own : rules.OwnColumns()) {
    for (const Field& field : columns.fields) {
      if (FoldCase(field.name) != own.name) continue;
      throw Error(
          ErrorKind::kConfig,
          std::format("the column \"{}\" has the name of one that Headwater adds", field.name),
          "Rename it, or leave it out.");
    }
    columns.fields.push_back(std::move(own));
  }
  definition.schema = iceberg::AssignFieldIds(std::move(columns));
  definition.spec = iceberg::ParsePartitionSpec(partition_by, definition.schema);
  return definition;
}

Schema ColumnsOf(const iceberg::Table& table) {
  Schema schema = table.schema();
  for (const Field& own : TableRules::Of(table.properties()).OwnColumns() | std::views::reverse) {
    if (schema.fields.empty() || schema.fields.back().name != own.name) {
      throw Error(
          ErrorKind::kInput,
          std::format("another engine has changed its columns, which must end in {}", own.name),
          "Undo that, or move its new columns before those that begin with _.");
    }
    schema.fields.pop_back();
  }
  return schema;
}

Schema FirstColumnsOf(const iceberg::Table& table) {
  Schema schema = ColumnsOf(table);
  if (const size_t count = NumberProperty(table, kFirstColumnsProperty); count > 0) {
    schema.fields.resize(std::min(count, schema.fields.size()));
  }
  return schema;
}

iceberg::MetadataEdit AddColumns(const iceberg::Table& table, std::span<const Field> columns) {
  Schema added;
  std::ranges::copy_if(columns, std::back_inserter(added.fields),
                       [&](const Field& field) { return !table.schema().Find(field.name); });
  added = iceberg::AssignFieldIds(std::move(added), table.last_field_id());
  iceberg::MetadataEdit edit{.schema = table.schema()};
  std::vector<Field>& fields = edit.schema->fields;
  fields.insert(fields.begin() + std::ssize(ColumnsOf(table).fields), added.fields.begin(),
                added.fields.end());
  CheckNames(*edit.schema);
  if (!table.properties().contains(kFirstColumnsProperty)) {
    edit.properties[kFirstColumnsProperty] = std::to_string(ColumnsOf(table).fields.size());
  }
  return edit;
}

}  // namespace headwater
