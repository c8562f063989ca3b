#include "sync/attach.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/error.h"
#include "iceberg/catalog.h"
#include "sync/change_log.h"

namespace headwater {
namespace {

constexpr const char* kSourceTableKey = "headwater.source-table";
constexpr const char* kSelectionKey = "headwater.selection";

std::string DescribeDifference(const Schema& stored, const Schema& wanted) {
  for (const Field& field : wanted.fields) {
    if (!stored.Find(field.name)) return std::format("it lacks the column \"{}\"", field.name);
  }
  for (const Field& field : stored.fields) {
    const std::optional<int> column = wanted.Find(field.name);
    if (!column) return std::format("its column \"{}\" is no longer followed", field.name);
    const std::string type = wanted.fields[*column].type.ToString();
    if (type != field.type.ToString()) {
      return std::format("its column \"{}\" is {}, not {}", field.name, field.type.ToString(),
                         type);
    }
  }
  return "its key or the order of its columns differs";
}

// A catalog may choose other ids, and only a table's own count.
Schema Renumbered(Schema schema) { return iceberg::AssignFieldIds(std::move(schema)); }

void CheckFits(const iceberg::Table& table, const TableSpec& spec,
               const iceberg::Definition& layout) {
  Schema columns = layout.schema;
  columns.fields.resize(columns.fields.size() - spec.rules.OwnColumns().size());
  const auto differs = [&](const char* key) {
    const auto found = table.properties().find(key);
    return found == table.properties().end() || found->second != layout.properties.at(key);
  };
  std::string cause;
  if (differs(kSourceTableKey)) {
    cause = "it is not a copy of " + layout.properties.at(kSourceTableKey);
  } else if (TableRules::Of(table.properties()) != spec.rules ||
             table.schema().key.empty() != spec.keeps_changes) {
    cause = "it was filled under another on_delete or keep";
  } else if (Renumbered(FirstColumnsOf(table)) != Renumbered(columns)) {
    cause = DescribeDifference(FirstColumnsOf(table), columns);
  } else if (differs(kSelectionKey)) {
    cause = "it was filled under another where, mask, mask_key or columns";
  } else if (table.spec() != layout.spec) {
    cause = "it has another partition_by";
  } else {
    return;
  }
  throw Error(ErrorKind::kInput,
              "the lake's table no longer fits its source's schema and the config: " + cause,
              "If the config was changed by mistake, change it back. " + HowToCopyAfresh(spec));
}

}  // namespace

iceberg::Definition LayOut(const TableSpec& spec, const Shaper& shaper) {
  const Schema columns =
      spec.keeps_changes ? ChangeLog::SchemaFor(shaper.schema()) : shaper.schema();
  if (spec.keeps_changes) CheckNames(columns);
  iceberg::Definition layout = Define(columns, spec.rules, spec.partition_by);
  layout.properties[kSourceTableKey] = spec.request.table.ToString();
  layout.properties[kSelectionKey] = shaper.Fingerprint();
  layout.format_version = spec.writer.format_version;
  SortColumns(layout.schema, spec.writer.files.sort_by);
  return layout;
}

bool FollowsASource(const iceberg::Table& table) {
  return table.properties().contains(kSourceTableKey);
}

std::string HowToCopyAfresh(const TableSpec& spec) {
  return std::format("To copy the table afresh, stop Headwater, {} and run again.",
                     spec.catalog->HowToRemove());
}

AttachedTable Attach(const TableSpec& spec, Source& source, std::optional<iceberg::Table> stored,
                     const std::string& shape) {
  if (shape.empty()) {
    const iceberg::Definition planned =
        LayOut(spec, *spec.make_shaper(source.Describe(spec.request)));
    if (stored) CheckFits(*stored, spec, planned);
  }
  FollowedTable followed = source.Follow(spec.request, shape);
  std::unique_ptr<Shaper> shaper = spec.make_shaper(followed.description);
  const iceberg::Definition layout = LayOut(spec, *shaper);
  if (stored) {
    CheckFits(*stored, spec, layout);
  } else {
    stored = iceberg::Table::Create(spec.catalog, layout);
    for (const std::string& notice : followed.description.notices) {
      spdlog::warn("{}: {}", spec.name, notice);
    }
  }
  return {std::move(followed), std::move(shaper), std::move(*stored)};
}

}  // namespace headwater
