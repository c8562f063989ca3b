#include "source/postgres/shape.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <utility>

#include "source/postgres/table_rules.h"

namespace headwater::postgres {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shape::Column, number, name, type, modifier, version,
                                   default_oid, type_parts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shape::Relation, oid, filenode, toast_oid, link_version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shape, columns, relations, key, key_guards, publication)

namespace {

constexpr int kVersion = 1;

template <typename... Arguments>
[[noreturn]] void Fail(std::format_string<Arguments...> message, Arguments&&... arguments) {
  throw Error(ErrorKind::kInput, std::format(message, std::forward<Arguments>(arguments)...));
}

template <typename Items, typename Value, typename Member>
const Items::value_type* FindBy(const Items& items, const Value& value, Member member) {
  const auto found = std::ranges::find(items, value, member);
  return found == items.end() ? nullptr : &*found;
}

void CheckColumns(const Shape& before, const Shape& now, const CatalogTable& table) {
  const std::string& name = table.self().name;
  for (const Shape::Column& old : before.columns) {
    const std::string quoted = QuoteIdentifier(old.name);
    const CatalogColumn* const column = FindBy(table.columns, old.number, &CatalogColumn::number);
    if (column == nullptr) Fail("column {} of {} was dropped", quoted, name);
    if (column->name != old.name) {
      Fail("column {} of {} was renamed to {}", quoted, name, QuoteIdentifier(column->name));
    }
    if (column->type != old.type || column->modifier != old.modifier) {
      Fail("column {} of {} changed its type", quoted, name);
    }
    if (!std::ranges::includes(column->type_parts, old.type_parts)) {
      Fail(
          "the type of column {} of {} changed: an enum label was renamed, or a composite type "
          "was altered",
          quoted, name);
    }
    if (!std::ranges::contains(now.columns, old.number, &Shape::Column::number)) {
      Fail("the selection changed: column {} of {} is no longer read", quoted, name);
    }
  }
  for (const Shape::Column& column : now.columns) {
    if (!std::ranges::contains(before.columns, column.number, &Shape::Column::number)) {
      Fail("column {} was added to {}, or to the selection of its columns",
           QuoteIdentifier(column.name), name);
    }
  }
}

void CheckKeyHolds(const Shape& before, const Shape& now, const CatalogTable& table) {
  try {
    CheckStorage(table);
    CheckKey(table, before.key);
  } catch (const Error& error) {
    Fail("{} changed: {}", table.self().name, error.what());
  }
  // Under any other identity the server refuses updates and deletes while the index is missing.
  if (std::ranges::any_of(table.relations, &CatalogRelation::identity_full) &&
      std::ranges::find_first_of(before.key_guards, now.key_guards) == before.key_guards.end()) {
    Fail("the key's index on {} was replaced, so rows may have shared a key meanwhile",
         table.self().name);
  }
}

// ALTER COLUMN ... TYPE can compute new values and keep the type. It writes the column's row and
// new files, but so may harmless commands between them. Unlike VACUUM FULL and TRUNCATE, it also
// replaces the TOAST table and the column's default, which settles it where either exists.
void CheckRewrite(const Shape& before, const Shape& now, const CatalogTable& table) {
  const uint32_t toast_oid = before.relations.front().toast_oid;
  if (toast_oid != 0 && toast_oid == table.self().toast_oid) return;
  for (const auto& [old, column] : std::views::zip(before.columns, now.columns)) {
    if (old.version != column.version &&
        (old.default_oid == 0 || old.default_oid != column.default_oid)) {
      Fail("{} was rewritten with a change to column {}, whose new values are not in the log",
           table.self().name, QuoteIdentifier(column.name));
    }
  }
  // Only an entry of its own in a publication keeps a table from being unlogged for a while.
  if (toast_oid != 0 && table.publication.own_entry() == nullptr) {
    Fail("{} was rewritten by ALTER TABLE, and may have been unlogged meanwhile",
         table.self().name);
  }
}

std::optional<uint32_t> CheckPartitions(const Shape& before, const CatalogTable& table) {
  const std::string& name = table.self().name;
  std::map<uint32_t, const Shape::Relation*> known;
  for (const Shape::Relation& relation : before.relations) known[relation.oid] = &relation;
  std::set<uint32_t> rewriters;
  bool some_kept_files = false;
  for (const CatalogRelation& relation : table.relations) {
    const auto entry = known.extract(relation.oid);
    const Shape::Relation* const old = entry ? entry.mapped() : nullptr;
    if (old != nullptr ? old->link_version != relation.link_version : !relation.born_linked) {
      Fail("partition {} was attached to {} or detached, and the log does not carry its rows",
           relation.name, name);
    }
    if (relation.is_partitioned()) continue;
    // A table's first file is named after its oid.
    if (relation.filenode != (old != nullptr ? old->filenode : relation.oid)) {
      rewriters.insert(relation.version);
    } else if (old != nullptr) {
      some_kept_files = true;
    }
  }
  if (!known.empty()) {
    Fail("a partition of {} was dropped or detached, which the log does not carry", name);
  }
  if (rewriters.empty()) return std::nullopt;
  if (rewriters.size() > 1 || some_kept_files) throw PartitionRewritten(name);
  return *rewriters.begin();
}

}  // namespace

Shape Shape::Of(const CatalogTable& table, const TableRequest& request,
                std::vector<std::string> key) {
  Shape shape{.key = std::move(key), .publication = table.publication.version};
  for (const CatalogColumn& column : ColumnsToRead(table, request, shape.key)) {
    shape.columns.push_back({column.number, column.name, column.type, column.modifier,
                             column.version, column.default_oid, column.type_parts});
  }
  for (const CatalogRelation& relation : table.relations) {
    shape.relations.push_back(
        {relation.oid, relation.filenode, relation.toast_oid, relation.link_version});
  }
  for (const CatalogIndex* index : IndexesBacking(table, shape.key)) {
    shape.key_guards.push_back(index->oid);
    if (index->constraint_oid != 0) shape.key_guards.push_back(index->constraint_oid);
  }
  for (const CatalogMembership& entry : table.publication.memberships) {
    shape.publication += " " + entry.version;
  }
  return shape;
}

Shape Shape::Parse(std::string_view text) {
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    if (json.at("version") != kVersion) {
      throw Error(ErrorKind::kInput, "the table's stored shape is of an unknown version",
                  "Run the version of Headwater that wrote the table, or a later one.");
    }
    Shape shape = json.get<Shape>();
    if (!shape.relations.empty()) return shape;
  } catch (const nlohmann::json::exception& error) {
    Fail("the table's stored shape is damaged: {}", error.what());
  }
  Fail("the table's stored shape is damaged: it names no table");
}

std::string Shape::ToString() const {
  nlohmann::json json = *this;
  json["version"] = kVersion;
  return json.dump();
}

std::optional<uint32_t> CheckShape(const Shape& before, const CatalogTable& table,
                                   const TableRequest& request) {
  const CatalogRelation& self = table.self();
  if (self.oid != before.relations.front().oid) {
    Fail("{} was dropped or renamed, and replaced by another table", self.name);
  }
  if (!table.publication.holds_table()) {
    Fail("{} has left the publication, so there is a gap in its changes", self.name);
  }
  const Shape now = Shape::Of(table, request, before.key);
  if (now.publication != before.publication) {
    Fail("the publication or its entry for {} was altered, so there may be a gap in its changes",
         self.name);
  }
  CheckColumns(before, now, table);
  CheckKeyHolds(before, now, table);
  const std::optional<uint32_t> truncation =
      self.is_partitioned() ? CheckPartitions(before, table) : std::nullopt;
  if (truncation || self.filenode != before.relations.front().filenode) {
    CheckRewrite(before, now, table);
  }
  return truncation;
}

Error PartitionRewritten(std::string_view table) {
  return {ErrorKind::kInput,
          std::format("a partition of {} was truncated or rewritten, which the log does not carry",
                      table)};
}

}  // namespace headwater::postgres
