#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "table/awaited_keys.h"
#include "table/compaction.h"
#include "table/definition.h"
#include "table/index.h"
#include "table/journal.h"
#include "table/merge.h"
#include "table/review.h"
#include "table/row_set.h"
#include "table/tombstones.h"
#include "table/writer_options.h"
#include "table/written_rows.h"

namespace headwater {

// Says of each row, given some of its columns, whether it is meant.
using RowFilter = std::function<std::vector<bool>(const std::shared_ptr<arrow::RecordBatch>&)>;

// A table with the changes since its last commit, which lie in files that no snapshot names yet.
// One thread at a time uses it.
class Staging {
 public:
  // The arguments must outlive it. `pool` merges the index.
  Staging(const iceberg::Table& table, const WriterOptions& options, ThreadPool& pool);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  // `changes` has the key and any other columns but our own, by name.
  void Apply(const ChangeBatch& changes);

  // For a table with no key: as if they were one batch, which saves joining them.
  void Append(std::span<const ChangeBatch> batches);

  // Removes rows outright, whatever the table's rules. A race for one of them is a conflict.
  int64_t DeleteWhere(std::span<const Field> columns, const RowFilter& filter);

  // Likewise by their places. A file that loses all its rows is removed.
  void DeleteAt(const RowSet& rows);

  // Adds rows whatever keys the table has. If it has a key, a race with another writer is a
  // conflict. If they lack their entries, it must be opened again after the commit.
  void Adopt(WrittenRows rows);

  // Removes a file with its rows, and puts these in its place. A race with another writer is a
  // conflict, and the table must be opened again after the commit unless there are none.
  void ReplaceFile(FileNumber file, std::vector<iceberg::DataFile> others = {});

  // The next commit names this file of the side folder, which a sweep may take for an orphan.
  void DependOn(const std::string& path);

  // After a change of key, removes the rows whose key has a null, and all but one of each key.
  void DeleteAmbiguous();

  // Deletes the awaited keys' old rows, and stops awaiting them. Only a new copy of the table
  // brings them back.
  void AbandonAwaited();

  // Stages a compacted group in place of its inputs, with the rows deleted since it began.
  void Move(const Compaction::Group& group);

  // The table has moved to a version with others' commits. Afterwards it is as if the staged
  // changes had been applied to that one. Throws a conflict if that cannot be.
  void Rebase();

  // The files are the caller's from here on, to commit or to give back.
  std::vector<iceberg::DataFile> TakeFiles() { return std::exchange(staged_, {}); }
  void GiveBack(std::vector<iceberg::DataFile> files) { staged_ = std::move(files); }

  // All is now in the table's current snapshot, with these changes to delete files.
  void MarkCommitted(FileSet::DeleteFiles added, const std::set<std::string>& removed);

  // Abandons what is staged, and deletes the files that were not taken.
  void Discard();

  // When the oldest staged file was made, in milliseconds.
  int64_t oldest_file() const;

  bool in_progress() const { return in_progress_; }
  int64_t passed_over() const { return passed_over_; }
  const AwaitedKeys& awaited() const { return awaited_; }
  const Tombstones& tombstones() const { return tombstones_; }
  const FileSet& files() const { return files_; }
  Index& index() { return index_; }
  void MaintainIndex() { index_.Maintain(pool_, /*visiting=*/false); }
  RowFetcher& fetcher() { return fetcher_; }
  Review& review() { return review_; }

  // The last commit had stale rows, which can no longer be told from the others.
  bool lost_stale_marks() const { return lost_stale_marks_; }

 private:
  void ApplyInPieces(const ChangeBatch& changes);
  void ApplyPiece(const ChangeBatch& changes);
  void Truncate(const ShardScope& shard);
  void DiscardFiles();
  void RebaseChanges(const FileSet::Difference& difference);
  std::vector<StoredRow> Find(std::span<const KeyHash> keys, bool with_marks);
  void Write(const Merge& merge, std::span<const StoredRow> stored, const ChangeBatch& changes);
  void Replay(std::span<const KeyHash> keys);

  const iceberg::Table& table_;
  const WriterOptions& options_;
  ThreadPool& pool_;
  const TableRules rules_;
  FileSet files_;
  Index index_;
  RowFetcher fetcher_;
  Tombstones tombstones_;
  Journal journal_;  // Since the last commit, in case another writer comes first.
  AwaitedKeys awaited_;
  AwaitedKeys committed_awaited_;
  Review review_;
  std::vector<iceberg::DataFile> staged_;
  int64_t passed_over_ = 0;
  int64_t oldest_other_file_ = INT64_MAX;
  bool in_progress_ = false;
  bool lost_stale_marks_ = false;
  bool entangled_ = false;    // The changes can only be applied again all together.
  bool unjournaled_ = false;  // Rows were deleted by their place.
};

}  // namespace headwater
