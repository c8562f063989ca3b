#include "table/column_change.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/error.h"
#include "iceberg/catalog.h"
#include "iceberg/schema_json.h"
#include "table/definition.h"
#include "table/file_scan.h"
#include "table/own_state.h"

namespace headwater {
namespace {

Field Numbered(const Field& field, int32_t& last_id) {
  Field numbered = iceberg::AssignFieldIds({{field}}, last_id).fields.front();
  last_id = iceberg::HighestId({numbered});
  return numbered;
}

// The field with another type, and the ids that it had.
Field Promoted(Field field, const Type& type, int32_t& last_id) {
  if (!type.is_nested()) field.type = type;
  std::vector<Field>& children = field.type.children;
  for (const Field& wanted : type.children) {
    const auto known = std::ranges::find(children, wanted.name, &Field::name);
    if (known == children.end()) {
      children.push_back(Numbered(wanted, last_id));
    } else {
      *known = Promoted(*known, wanted.type, last_id);
    }
  }
  return field;
}

void CheckPartitioning(const iceberg::Table& table, const Schema& schema) {
  for (const iceberg::PartitionField& field : table.spec()) {
    const std::optional<int> namesake = schema.Find(field.name);
    if (namesake && (field.transform != iceberg::Transform::kIdentity ||
                     schema.fields[*namesake].id != field.source)) {
      throw Error(ErrorKind::kInput,
                  std::format("the column \"{}\" has the name of a partition field, which Iceberg "
                              "does not allow",
                              field.name),
                  "Rename it, or leave it out with `exclude`, and run again.");
    }
    if (std::ranges::contains(schema.fields, field.source, &Field::id)) continue;
    throw Error(
        ErrorKind::kInput,
        std::format("the column \"{}\" was dropped or given another kind of type, and the "
                    "table is partitioned by it",
                    std::ranges::find(table.schema().fields, field.source, &Field::id)->name),
        std::format("To copy the table afresh, stop Headwater, {} and run again.",
                    table.catalog()->HowToRemove()));
  }
}

}  // namespace

iceberg::MetadataEdit ChangeColumns(const iceberg::Table& table, const ColumnChange& change) {
  const Schema& old = table.schema();
  Schema schema{.key = change.columns.key};
  int32_t last_id = table.last_field_id();
  for (const auto& [wanted, former] : std::views::zip(change.columns.fields, change.former_names)) {
    Field field = former.empty()
                      ? Numbered({.type = wanted.type}, last_id)
                      : Promoted(old.fields[old.Find(former).value()], wanted.type, last_id);
    field.name = wanted.name;
    // Iceberg lets no column become required, since old files may hold nulls in it.
    field.required &= schema.IsKey(static_cast<int>(schema.fields.size()));
    schema.fields.push_back(std::move(field));
  }
  std::ranges::copy(old.fields | std::views::drop(FirstColumnsOf(table).fields.size()),
                    std::back_inserter(schema.fields));
  CheckNames(schema);
  CheckPartitioning(table, schema);

  iceberg::MetadataEdit edit{.schema = schema};
  if (table.properties().contains(kFirstColumnsProperty)) {
    edit.properties[kFirstColumnsProperty] = std::to_string(change.columns.fields.size());
  }
  if (!std::ranges::equal(KeyFields(old), KeyFields(schema), {}, &Field::id, &Field::id)) {
    edit.properties.insert(iceberg::KeyProperty(schema));
    edit.properties[kRekeyedProperty] = "true";
    // As after a rollback, no index run from before counts.
    if (table.current() != nullptr) {
      edit.properties[kRollbackProperty] =
          std::to_string(table.snapshots().back()->sequence_number + 1);
    }
  }
  return edit;
}

}  // namespace headwater
