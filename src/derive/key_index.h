#pragma once

#include <arrow/type_fwd.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "derive/scope.h"
#include "sql/statement.h"
#include "table/index.h"

namespace headwater {

// Hashes the values of a key. One that cannot be computed counts as null.
class KeyHasher {
 public:
  // Throws a config error if DuckDB does not take the formulas.
  KeyHasher(const Key& key, const Schema& table);

  // What it must be given of each row.
  const std::vector<Field>& fields() const { return fields_; }

  std::shared_ptr<arrow::RecordBatch> Values(const std::shared_ptr<arrow::RecordBatch>& rows);

  // One for each row, but for those that have a null unless they are wanted.
  enum class Nulls { kWanted, kLeftOut };
  std::vector<KeyHash> Hash(const std::shared_ptr<arrow::RecordBatch>& rows, Nulls nulls);

 private:
  std::vector<Field> fields_;
  std::optional<Statement> formulas_;
};

// Sorts them, and keeps one of each.
void SortDistinct(std::vector<KeyHash>& hashes);

// Deletes all that KeyIndexes have stored in the folder. They may be open.
void DropIndexes(const std::filesystem::path& folder);

// The indexes that one derived table keeps of one table. Each is built when it is first used.
class KeyIndexes {
 public:
  // `files` and `pool` must outlive it. The keys number the columns of `schema`.
  KeyIndexes(const FileSet& files, Schema schema, std::filesystem::path folder,
             int64_t resident_bytes, ThreadPool& pool);

  KeyHasher& HasherOf(const Key& key) { return EntryOf(key).hasher; }

  // Up to date with the files, which are of `table` and have no staged deletes.
  const Index& IndexOf(const iceberg::Table& table, const Key& key);

 private:
  struct Entry {
    KeyHasher hasher;
    std::optional<Index> index;
    FileNumber covered_until = 0;
  };

  Entry& EntryOf(const Key& key);

  const FileSet& files_;
  Schema schema_;
  std::filesystem::path folder_;
  int64_t resident_bytes_;
  ThreadPool& pool_;
  std::map<Key, Entry> entries_;
};

}  // namespace headwater
