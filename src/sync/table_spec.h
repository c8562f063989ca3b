#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/units.h"
#include "model/shaper.h"
#include "model/source.h"
#include "table/writer.h"

namespace headwater {

// A lake table that follows a table of a source.
struct TableSpec {
  std::string name;
  std::shared_ptr<iceberg::Catalog> catalog;

  // A table that is not selected is left alone, but the source keeps its log for it.
  bool selected = true;

  TableRequest request;
  std::function<std::unique_ptr<Shaper>(const TableDescription&)> make_shaper;
  std::vector<std::string> partition_by;
  TableRules rules;
  bool keeps_changes = false;  // See ChangeLog.
  Duration commit_interval{};
  WriterOptions writer;
};

}  // namespace headwater
