#pragma once

#include <roaring/roaring.hh>

#include <map>
#include <string>

#include "iceberg/table.h"
#include "table/file_scan.h"

namespace headwater {

// From format 3 on, a row has an id and the sequence number of the commit that wrote it. A new row
// inherits both from its file, and one that is moved must take them along as columns.
class RowLineage {
 public:
  explicit RowLineage(const iceberg::Table& table);

  // The table's, with those columns last if its format has them.
  const Schema& schema() const { return schema_; }

  // Like ScanFile, for a file of the current snapshot, with all that its rows inherit filled in.
  NextBatch Scan(const FileSet::File& file) const;

 private:
  struct Inheritance {
    std::optional<int64_t> first_row_id;
    int64_t sequence_number = 0;
  };

  std::shared_ptr<ObjectStore> store_;
  Schema schema_;
  std::map<std::string, Inheritance> files_;
};

}  // namespace headwater
