#include "pipeline/config.h"

#include <algorithm>
#include <format>

#include "base/error.h"
#include "pipeline/suggestion.h"
#include "store/object_store.h"

namespace headwater {

const SourceConfig& Config::FindSource(const std::string& name) const {
  std::vector<std::string> known;
  for (const SourceConfig& source : sources) {
    if (source.name == name) return source;
    known.push_back(source.name);
  }
  throw Error(ErrorKind::kConfig, std::format("the config has no source \"{}\"", name),
              known.empty() ? "Add it under `sources`." : SuggestNearest(name, known));
}

const TableConfig& Config::FindTable(const std::string& name) const {
  std::vector<std::string> known;
  for (const TableConfig& table : tables) {
    known.push_back(table.name.ToString());
    if (known.back() == name) return table;
  }
  if (name.contains('.') && name.contains('"')) {
    const auto table = std::ranges::find(tables, TableName::Parse(name), &TableConfig::name);
    if (table != tables.end()) return *table;
  }
  throw Error(ErrorKind::kConfig, std::format("the config has no table \"{}\"", name),
              known.empty() ? "Add it under `tables`." : SuggestNearest(name, known));
}

std::string Config::Location(const TableConfig& table) const {
  return std::format("{}/{}/{}", warehouse, PathSegment(table.name.schema),
                     PathSegment(table.name.name));
}

}  // namespace headwater
