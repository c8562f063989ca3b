#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "iceberg/table.h"
#include "table/file_set.h"
#include "table/index_run.h"
#include "table/key_hash.h"

namespace headwater {

std::vector<IndexEntry> SortedEntries(std::span<const KeyHash> hashes,
                                      std::span<const RowLocation> places);

// Finds a table's rows by key. Entries are never updated: one counts if the FileSet says that its
// row is live. So the runs need no log, any of them may be deleted at any time, and processes may
// share them. One thread uses an Index.
class Index {
 public:
  // Opens the runs in the table's cache folder that suit `files`, which must outlive the index, and
  // indexes the files that they do not cover. At most `resident_bytes` of runs stay in memory.
  Index(const iceberg::Table& table, const FileSet& files, const std::filesystem::path& cache_dir,
        int64_t resident_bytes);

  // What rows are found by: hashes that are computed from some of their columns.
  struct Subject {
    std::filesystem::path folder;
    std::vector<Field> fields;
    std::function<std::vector<KeyHash>(const std::shared_ptr<arrow::RecordBatch>&)> hash;
  };

  // Likewise for anything other than the table's own key, in a folder that is its alone.
  Index(const iceberg::Table& table, const FileSet& files, Subject subject, int64_t resident_bytes);

  static std::filesystem::path FolderOf(const iceberg::Table& table,
                                        const std::filesystem::path& cache_dir);

  // Those that are indexed: the key, or those that kIndexedProperty names by their ids.
  static constexpr const char* kIndexedProperty = "headwater.indexed-field-ids";
  static std::vector<int> ColumnsOf(const iceberg::Table& table);

  // All the live rows of the sorted keys, for columns that are not unique.
  struct Match {
    RowLocation location;
    uint32_t key;
  };
  std::vector<Match> FindAll(std::span<const KeyHash> keys) const;

  // Where the live row of each key is, or nothing for a key that has none. `keys` must be sorted.
  enum class Among { kAll, kStaged };
  std::vector<std::optional<RowLocation>> Find(std::span<const KeyHash> keys,
                                               Among among = Among::kAll) const;

  // Indexes files that another writer added, from the cache if it has them.
  void Cover(const iceberg::Table& table, std::span<const FileNumber> files);

  // Takes a run of files that no other run has.
  void Add(std::shared_ptr<const IndexRun> stored);

  // Indexes every row of files [first, end of the FileSet). The entries are sorted by key, and
  // number those files from zero.
  void Add(FileNumber first, std::span<const IndexEntry> entries);

  // A row of those files or later ones that has the key of another live row. They must have been
  // the last to be added. It merges their runs.
  std::optional<RowLocation> FindTwin(FileNumber first);

  // For the table's writer: removes from the cache what opening found no use for.
  void RemoveUnusedRuns();

  // For the table's writer: takes in a merge that has finished, and starts the next if one is due.
  // A writer that only visits merges only the runs that it wrote, and leaves the lasting one's
  // alone.
  void Maintain(ThreadPool& pool, bool visiting);

 private:
  struct Run {
    std::shared_ptr<const IndexRun> stored;

    // For each of its files, that file's number, or nothing if its entries are to be ignored.
    std::vector<std::optional<FileNumber>> files;
    bool found = false;  // In the cache, and not written by this index.
  };

  // Takes the files that they cover out of `wanted`.
  void OpenRuns(int64_t last_rollback, std::set<FileNumber>& wanted);
  Run Locate(std::shared_ptr<const IndexRun> stored) const;
  void IndexFiles(const iceberg::Table& table, std::span<const FileNumber> files);
  void WriteRun(std::span<const FileNumber> files, std::span<const IndexEntry> entries);
  std::vector<Match> FindAll(std::span<const Run> runs, std::span<const KeyHash> keys) const;
  std::function<std::shared_ptr<const IndexRun>()> MergeOfLast(size_t count) const;
  void FinishMerge();

  const FileSet& files_;
  Subject subject_;
  int64_t resident_bytes_;
  std::vector<Run> runs_;                      // Oldest first.
  std::vector<std::filesystem::path> unused_;  // As the last look at the cache found.

  std::future<std::shared_ptr<const IndexRun>> merge_;
  size_t merge_begin_ = 0;  // It replaces runs [merge_begin_, merge_end_).
  size_t merge_end_ = 0;
};

}  // namespace headwater
