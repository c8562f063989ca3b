#include "source/postgres/shape.h"

#include <nlohmann/json.hpp>

#include "source/postgres/table_rules.h"

// A position of Postgres's is stored as its offset.
template <>
struct nlohmann::adl_serializer<headwater::LogPosition> {
  static void to_json(json& out, const headwater::LogPosition& position) {
    out = position.offset();
  }
  static void from_json(const json& in, headwater::LogPosition& position) {
    position = headwater::LogPosition(in.get<uint64_t>());
  }
};

namespace headwater::postgres {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LogLayout::Column, number, name, type, modifier)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LogLayout, columns, generated, last_number)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shape::Column, number, name, type, modifier, version,
                                   default_oid, type_parts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shape::Relation, oid, filenode, toast_oid, link_version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shape, name, columns, relations, key, key_guards, publication,
                                   layout, earlier, earlier_until)

namespace {

constexpr int kVersion = 1;

LogLayout LayoutOf(const CatalogTable& table) {
  LogLayout layout{.last_number = table.last_number};
  for (const CatalogColumn& column : table.columns) {
    if (!column.generated.empty()) {
      layout.generated.push_back(column.name);
    } else if (IsPublished(table, column)) {
      layout.columns.push_back({column.number, column.name, column.type, column.modifier});
    }
  }
  return layout;
}

}  // namespace

Shape Shape::Of(const CatalogTable& table, const TableRequest& request,
                std::span<const std::string> key) {
  Shape shape{.name = table.self().name,
              .publication = table.publication.version,
              .layout = LayoutOf(table)};
  for (const std::string& name : key) shape.key.push_back(table.FindColumn(name)->number);
  for (const CatalogColumn& column : ColumnsToRead(table, request, key)) {
    shape.columns.push_back({column.number, column.name, column.type, column.modifier,
                             column.version, column.default_oid, column.type_parts});
  }
  for (const CatalogRelation& relation : table.relations) {
    shape.relations.push_back(
        {relation.oid, relation.filenode, relation.toast_oid, relation.link_version});
  }
  for (const CatalogIndex* index : IndexesBacking(table, key)) {
    shape.key_guards.push_back(index->oid);
    if (index->constraint_oid != 0) shape.key_guards.push_back(index->constraint_oid);
  }
  for (const CatalogMembership& entry : table.publication.memberships) {
    shape.publication += " " + entry.version;
  }
  return shape;
}

Shape Shape::Parse(std::string_view text) {
  std::string damage = "it names no table";
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    if (json.at("version") != kVersion) {
      throw Error(ErrorKind::kInput, "the table's stored shape is of an unknown version",
                  "Run the version of Headwater that wrote the table, or a later one.");
    }
    Shape shape = json.get<Shape>();
    if (!shape.relations.empty()) return shape;
  } catch (const nlohmann::json::exception& error) {
    damage = error.what();
  }
  throw Error(ErrorKind::kInput, "the table's stored shape is damaged: " + damage);
}

std::string Shape::ToString() const {
  nlohmann::json json = *this;
  json["version"] = kVersion;
  return json.dump();
}

}  // namespace headwater::postgres
