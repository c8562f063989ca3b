#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "iceberg/table.h"
#include "table/file_scan.h"
#include "table/file_set.h"
#include "table/row_fetcher.h"
#include "table/row_set.h"

namespace headwater {

// What turns one snapshot of a table into another: at most one change for each key, in no order. A
// row that was only moved is none, nor is one that `retain` dropped. It reads only the files in
// which the two differ.
class Feed {
 public:
  enum class Kind : uint8_t { kInsert, kUpdateBefore, kUpdateAfter, kDelete };

  // An update is two neighbouring rows of one batch.
  struct Batch {
    std::shared_ptr<arrow::RecordBatch> rows;  // With all the table's columns.
    std::vector<Kind> kinds;
  };

  // `from` is null for the empty table. The keys to match are taken `memory_bytes` at a time.
  Feed(const iceberg::Table& table, const iceberg::Snapshot* from, const iceberg::Snapshot& to,
       int64_t memory_bytes);

  // A batch of a few megabytes that is not empty; then nothing.
  std::optional<Batch> Next();

 private:
  struct Version : RowVersion {
    FileNumber file = 0;

    RowLocation place() const { return {file, row}; }
  };

  // One snapshot, and its live rows that the other does not have in the same place.
  struct Side {
    Side(const iceberg::Table& table, const iceberg::Snapshot* snapshot)
        : files(table, snapshot), fetcher(table.store(), files) {}

    FileSet files;
    RowFetcher fetcher;
    RowSet own;
  };

  struct Change {
    std::optional<RowLocation> before;
    std::optional<RowLocation> after;
    bool may_be_a_move = false;
  };

  std::vector<Version> ReadVersions(const Side& side) const;
  void MatchKeys();
  std::optional<Batch> Fetch(std::span<const Change> changes);

  std::shared_ptr<ObjectStore> store_;
  Schema schema_;
  Schema matched_;  // What tells one row from another.
  Side from_;
  Side to_;
  size_t passes_ = 0;  // Each takes an equal part of the hashes.
  size_t pass_ = 0;
  std::vector<Change> changes_;
  size_t next_change_ = 0;
  size_t slice_ = 256;
};

}  // namespace headwater
