#pragma once

#include <arrow/type_fwd.h>

#include <span>
#include <string>
#include <vector>

#include "derive/derived_spec.h"
#include "derive/key_index.h"
#include "table/upkeep.h"
#include "table/writer.h"

namespace headwater {

// A derived table's stored rows, and their writer.
class Output {
 public:
  // The pools must outlive it.
  Output(iceberg::Table table, const DerivedSpec& spec, ThreadPool& pool, ThreadPool& upkeep_pool);

  TableWriter& writer() { return writer_; }
  const iceberg::Table& table() const { return writer_.table(); }
  Upkeep& upkeep() { return upkeep_; }
  RowSetReader& reader() { return reader_; }

  // Without our own.
  const Schema& columns() const { return columns_; }

  // The rows that have any of these sorted hashes in the columns. Nothing may be staged.
  std::vector<Index::Match> Find(const std::vector<int>& columns, std::span<const KeyHash> hashes);

  // Does now what the next Find would have to.
  void Prepare(const std::vector<int>& columns) { IndexOf(columns); }

 private:
  const Index& IndexOf(const std::vector<int>& columns);

  TableWriter writer_;
  Schema columns_;
  Upkeep upkeep_;
  RowSetReader reader_;
  KeyIndexes indexes_;
};

// The columns that tell rows apart as far as any do: the key, or else all.
std::vector<int> IdentityOf(const Schema& columns);

// The error for a key that has a null, or that two rows have. `key` is one row of its columns.
Error BadKey(const Schema& columns, const arrow::RecordBatch& key);

// Throws that for the first row whose key has a null.
void CheckKeysAreSet(const Schema& columns, const arrow::RecordBatch& rows);

// "id = 7, region = eu", of one row.
std::string DescribeRow(std::span<const Field> fields, const arrow::RecordBatch& row);

}  // namespace headwater
