#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <vector>

#include "derive/derived_spec.h"
#include "derive/key_index.h"
#include "table/row_set.h"

namespace headwater {

// A table at one version, and one of its snapshots.
struct Version {
  std::shared_ptr<const iceberg::Table> table;
  const iceberg::Snapshot* snapshot = nullptr;
  std::optional<Timestamp> watermark;
};

// Of each, the newest snapshot. Throws an input error if one has not been created.
std::vector<Version> LoadNewest(std::span<const InputSpec> inputs);

// A table that a derived one reads, as it is in one snapshot, with what changed since the last.
class Input {
 public:
  // `schema` is what the SQL sees of it. `pool` must outlive it.
  Input(const Version& version, Schema schema, const DerivedSpec& spec, ThreadPool& pool,
        std::stop_token stop);

  // Goes to a version of the same table, from a snapshot that is kept. Changes to other columns
  // than `used` are none, nor are moves, nor is what `retain` has dropped.
  void Advance(const iceberg::Snapshot& from, Version to, const std::set<int>& used);

  const Version& version() const { return version_; }
  const Schema& schema() const { return schema_; }
  const FileSet& files() const { return now_; }
  RowSetReader& reader() { return reads_now_; }
  RowSet all() const { return RowSet::AllOf(now_); }
  const RowSet& fresh() const { return fresh_; }
  bool has_gone() const { return !gone_.empty(); }
  bool has_changed() const { return has_gone() || !fresh_.empty(); }

  // The input must outlive them, and stay at its version.
  enum class Gone { kLeftOut, kToo };
  Statement::Rows Read(RowSet rows, Gone gone = Gone::kLeftOut);

  // Gives the hashes of the key's values, a batch at a time.
  void Hash(const Key& key, const RowSet& rows, Gone gone, KeyHasher::Nulls nulls,
            const std::function<void(std::vector<KeyHash>)>& take);

  KeyHasher& HasherOf(const Key& key) { return indexes_.HasherOf(key); }

  // The hashes must be sorted.
  void Find(const Key& key, std::span<const KeyHash> hashes, RowSet& found);

  // Does now what the next Find would have to.
  void Prepare(const Key& key) { indexes_.IndexOf(*version_.table, key); }

 private:
  NextBatch Scan(const RowSet& rows, const RowSet& gone, const std::vector<Field>& fields);
  void CancelEqualRows(const std::vector<Field>& fields);

  Version version_;
  Schema schema_;
  int64_t max_hashed_rows_;
  std::stop_token stop_;
  FileSet now_;
  FileSet before_;
  RowSetReader reads_now_;
  RowSetReader reads_before_;
  KeyIndexes indexes_;
  RowSet fresh_;  // Of `now_`.
  RowSet gone_;   // Of `before_`.
};

using Inputs = std::vector<std::unique_ptr<Input>>;

// All the rows of each.
std::vector<RowSet> AllOf(const Inputs& inputs);

}  // namespace headwater
