#include "pipeline/config.h"

#include <algorithm>
#include <format>

#include "base/error.h"
#include "pipeline/suggestion.h"
#include "store/object_store.h"
#include "sync/rejects.h"

namespace headwater {

const HostConfig& SourceConfig::FindHost(const std::string& shard) const {
  std::vector<std::string> known;
  for (const HostConfig& host : hosts) {
    if (host.name == shard) return host;
    known.push_back(host.name);
  }
  throw Error(ErrorKind::kConfig, std::format("the source \"{}\" has no shard \"{}\"", name, shard),
              has_shards ? SuggestNearest(shard, known) : "Leave out --shard.");
}

TableConfig TableConfig::RejectsTable() const {
  return {.name = {name.schema, name.name + std::string(Rejects::kNameEnding)},
          .holds_rejects = true,
          .key = {Rejects::kKey},
          .commit_interval = commit_interval,
          .retention = retention,
          .format_version = format_version};
}

TableConfig FamilyConfig::Member(const std::string& source_name) const {
  TableConfig member = table;
  member.name = name.Fill(source_name);
  member.source_table = table.source_table.WithName(source_name);
  return member;
}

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
              known.empty() ? (families.empty() ? "Add it under `tables`."
                                                : "A wildcard makes its tables in: headwater run")
                            : SuggestNearest(name, known));
}

std::string Config::Location(const TableConfig& table) const {
  return std::format("{}/{}/{}", warehouse, PathSegment(table.name.schema),
                     PathSegment(table.name.name));
}

}  // namespace headwater
