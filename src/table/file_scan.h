#pragma once

#include <arrow/type_fwd.h>
#include <roaring/roaring.hh>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/schema.h"
#include "store/object_store.h"
#include "table/file_set.h"
#include "table/key_hash.h"

namespace headwater {

using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;

// The rows of a data file but `skipped`, in order and in batches that are not empty; then null.
NextBatch ScanFile(const std::shared_ptr<ObjectStore>& store, const std::string& path,
                   std::span<const Field> fields, roaring::Roaring skipped);

// Likewise, only these rows.
NextBatch ScanRows(const std::shared_ptr<ObjectStore>& store, const FileSet::File& file,
                   std::span<const Field> fields, roaring::Roaring rows);

// Tells one writing of a key's row from another, wherever it has been moved since.
struct RowVersion {
  KeyHash key;  // In a table with no key, that of the whole row.
  int64_t written_at = 0;
  uint32_t row = 0;
  bool ours = false;  // Another engine may change a row and leave its stamp.

  bool IsSurely(const RowVersion& other) const {
    return key == other.key && written_at == other.written_at && ours && other.ours;
  }
};

// Of these rows of the file, in order.
void VisitVersions(const std::shared_ptr<ObjectStore>& store, const Schema& schema,
                   const FileSet::File& file, const roaring::Roaring& rows,
                   const std::function<void(const RowVersion&)>& visit);

std::vector<Field> KeyFields(const Schema& schema);

// Where the key's columns are among those of `rows`, by name.
std::vector<int> KeyWithin(const Schema& schema, const arrow::RecordBatch& rows);

// Of rows whose first `width` columns are the key.
std::vector<KeyHash> HashLeadingKey(const arrow::RecordBatch& rows, size_t width);

}  // namespace headwater
