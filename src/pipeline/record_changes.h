#pragma once

#include <map>
#include <string>
#include <vector>

#include "codec/records.h"
#include "table/definition.h"

namespace headwater {

// Reads the records of a file as changes to a table.
struct RecordRules {
  // Whether a field is one of ours, and so not a column for the table to take. `_op` says what a
  // record does, and so does `_deleted` if the table marks deletes. The rest are ignored, so that
  // what `query` and `changes` print can be written.
  bool IsOwn(const std::string& name) const;

  // With the columns that `types` has, in those types. `before` records came earlier in the file.
  // Throws an input error that names the record.
  ChangeBatch ToChanges(const Records& records, int64_t before) const;

  std::map<std::string, Type> types;
  std::vector<std::string> key;
  TableRules table;
  bool may_delete = true;
};

}  // namespace headwater
