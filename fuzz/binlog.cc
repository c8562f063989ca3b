// The input is events of a binlog. The table that is followed is the one of its first map.
#include <algorithm>
#include <array>
#include <format>

#include "fuzzing.h"
#include "source/mysql/log_decoder.h"

namespace headwater {
namespace {

using namespace mysql;

constexpr std::array kTypeNames = {"tinyint", "smallint", "mediumint", "int",       "bigint",
                                   "year",    "bit",      "float",     "double",    "decimal",
                                   "date",    "time",     "datetime",  "timestamp", "char",
                                   "binary",  "varchar",  "varbinary", "text",      "blob",
                                   "enum",    "set",      "json",      "vector",    "point"};
constexpr std::array kCharsets = {"utf8mb4", "ucs2", "utf16", "utf16le", "utf32"};

// Where several types are stored alike, the column's place picks one.
SourceColumn ColumnFor(const CellForm& form, int64_t id) {
  std::vector<ColumnType> types;
  for (const char* name : kTypeNames) {
    const ColumnType type{.name = name,
                          .is_unsigned = id % 2 == 0,
                          .size = std::max<int>(form.precision, 1),
                          .scale = form.scale};
    if (type.field() == form.field) types.push_back(type);
  }
  SourceColumn column{{.id = id, .name = std::format("c{}", id), .type = types[id % types.size()]},
                      id % 3 == 0};
  if (form.field == FieldType::kEnum || form.field == FieldType::kSet)
    column.type.labels = {"a", "b?", "c"};
  if (column.type.family() == Family::kText) column.type.charset = kCharsets[id % kCharsets.size()];
  column.charset = Charset::Unicode(column.type.charset);
  return column;
}

std::shared_ptr<SourceTable> TableFor(const Event& map) {
  auto table = std::make_shared<SourceTable>();
  CatalogTable& catalog = table->shape.table;
  catalog = {.name = TableMap::NameOf(map), .cascades = {{TableMap::NameOf(map), true, {1}}}};
  const TableMap parsed = TableMap::Parse(map);
  for (const CellForm& form : parsed.columns) {
    SourceColumn& column =
        table->columns.emplace_back(ColumnFor(form, std::ssize(table->columns) + 1));
    if (!parsed.names.empty()) column.name = parsed.names[column.id - 1];
    catalog.columns.push_back(column);
    table->shape.read.push_back(column.id);
    table->schema.fields.push_back({column.name, LakeType(column.type, column.as_text)});
  }
  if (!table->columns.empty()) table->schema.key = {0};
  return table;
}

}  // namespace

void Decode(std::string_view input) {
  std::vector<std::string_view> events;
  StreamPlan plan{.batch_bytes = 512};
  while (input.size() >= Event::kHeaderSize) {
    events.push_back(
        input.substr(0, std::max<size_t>(Event::Parse(input).size, Event::kHeaderSize)));
    input.remove_prefix(events.back().size());
    const Event event = Event::Parse(events.back());
    if (event.type == EventType::kTableMap && plan.tables.empty())
      plan.tables.push_back({.table = TableFor(event)});
  }
  LogDecoder decoder(std::move(plan));
  for (const std::string_view event : events) {
    for (decoder.Put(event); decoder.Step();) {
      if (decoder.full()) Validate(decoder.Take());
    }
  }
  Validate(decoder.Take());
}

}  // namespace headwater
