#include "source/mysql/shape.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace headwater {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableName, schema, name)

namespace mysql {

NLOHMANN_JSON_SERIALIZE_ENUM(Column::Default, {{Column::Default::kUnknown, "unknown"},
                                               {Column::Default::kNull, "null"},
                                               {Column::Default::kText, "text"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ColumnType, name, is_unsigned, size, scale, charset, collation,
                                   labels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Column, id, name, type, nullable, is_computed, expression,
                                   default_kind, default_text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UniqueIndex::Part, column, descends, is_prefix)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UniqueIndex, name, parts, is_visible)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cascade, parent, on_delete, on_update)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CatalogTable, name, engine, columns, indexes, cascades)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Origin, uuid, tag)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gtid, origin, number)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Transaction, gtid, start)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Layout, columns, until)

namespace {

using nlohmann::json;

constexpr int kVersion = 1;

}  // namespace

Shape Shape::Parse(std::string_view text) {
  try {
    const json stored = json::parse(text);
    if (stored.at("version") != kVersion)
      throw Error(ErrorKind::kInput, "its shape was written by a later release",
                  "Upgrade Headwater.");
    return {.table = stored.at("table"),
            .read = stored.at("read"),
            .key = stored.at("key"),
            .key_index = stored.at("key_index"),
            .last_id = stored.at("last_id"),
            .as_of = Cursor::Parse(stored.at("as_of").get<std::string>()),
            .earlier = stored.at("earlier")};
  } catch (const json::exception&) {
    throw Error(ErrorKind::kInput, "what its last snapshot says of the source's table is damaged");
  }
}

std::string Shape::ToString() const {
  return json{{"version", kVersion},
              {"table", table},
              {"read", read},
              {"key", key},
              {"key_index", key_index},
              {"last_id", last_id},
              {"as_of", as_of.ToString()},
              {"earlier", earlier}}
      .dump(-1, ' ', false, json::error_handler_t::replace);
}

bool Shape::Shows(const CatalogTable& now) const {
  const auto bare = [](CatalogTable each) {
    for (Column& column : each.columns) column.id = 0;
    return each;
  };
  return bare(table) == bare(now);
}

}  // namespace mysql
}  // namespace headwater
