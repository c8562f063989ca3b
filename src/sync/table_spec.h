#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "model/shaper.h"
#include "model/source.h"
#include "model/table_pattern.h"
#include "table/writer.h"

namespace headwater {

// A lake table that follows tables of a source.
struct TableSpec {
  std::string name;
  std::shared_ptr<iceberg::Catalog> catalog;

  // A table that is not selected is left alone, but the source keeps its log for it.
  bool selected = true;

  TablePattern from;
  bool sharded = false;  // It has `_shard`.
  bool unique_across_shards = false;
  bool of_family = false;
  bool needs_approval = false;  // A schema change stops it.
  bool withholds = false;       // It has a where or a mask.

  std::map<std::string, std::string> start_at;  // By host. See TableHistory.
  TableRequest request;                         // But for the table's name.
  std::function<std::unique_ptr<Shaper>(const TableDescription&)> make_shaper;
  std::vector<std::string> partition_by;
  TableRules rules;
  bool keeps_changes = false;  // See ChangeLog.
  Duration commit_interval{};
  WriterOptions writer;

  // Its shards come and go with the tables that its hosts list.
  bool is_listed() const { return from.varies() || of_family; }

  TableRequest RequestFor(TableName table) const {
    TableRequest named = request;
    named.table = std::move(table);
    return named;
  }
};

// One lake table for each name among the source's tables that match.
struct TableFamily {
  TablePattern from;

  // Nothing if the config has an entry of its own for that lake table.
  std::function<std::optional<TableSpec>(const std::string& name)> make_spec;
};

}  // namespace headwater
