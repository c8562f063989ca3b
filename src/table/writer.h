#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "iceberg/table.h"
#include "model/change_batch.h"
#include "table/awaited_keys.h"
#include "table/file_set.h"
#include "table/file_writer.h"
#include "table/index.h"
#include "table/row_fetcher.h"

namespace headwater {

// The schema of a table that stores these columns: with `_written_at` last, and field ids.
Schema StoredSchema(Schema columns);

// The newest snapshot that Headwater committed, among the current one and its ancestors. It holds
// the state that is not rows. Null if there is none.
const iceberg::Snapshot* LatestOwnSnapshot(const iceberg::Table& table);

struct WriterOptions {
  std::filesystem::path cache_dir;
  FileOptions files;
  int64_t resident_index_bytes = 128 * kMiB;
};

// Applies changes to a keyed table. Any number of batches are staged, as files that no snapshot
// names yet, and then committed at once; so a transaction of any size appears whole. One thread at
// a time uses it. After any error, drop it and open the table again.
class TableWriter {
 public:
  // `pool` merges the index, and must outlive the writer.
  TableWriter(iceberg::Table table, const WriterOptions& options, ThreadPool& pool);
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;

  // Deletes staged files that are sure never to be committed.
  ~TableWriter();

  // `changes` has all the table's columns but `_written_at`.
  void Stage(const ChangeBatch& changes);

  // Makes all that is staged the next snapshot, along with the awaited keys and `summary`.
  void Commit(iceberg::Properties summary);

  const AwaitedKeys& awaited() const { return awaited_; }

  // Stages the deletion of the awaited keys' old rows, and stops awaiting them. Only a new copy
  // of the table brings them back.
  void AbandonAwaited();

  const iceberg::Table& table() const { return table_; }
  int64_t row_count() const { return files_.live_row_count(); }

 private:
  void Truncate();

  iceberg::Table table_;
  FileOptions file_options_;
  ThreadPool& pool_;
  FileSet files_;
  Index index_;
  RowFetcher fetcher_;
  AwaitedKeys awaited_;
  std::string awaited_file_;  // As last committed. Empty if there is none.
  iceberg::SnapshotUpdate staged_;
};

}  // namespace headwater
