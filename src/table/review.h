#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "table/awaited_keys.h"
#include "table/row_fetcher.h"
#include "table/row_marks.h"
#include "table/shard_rows.h"

namespace headwater {

// Compares a table with a new reading of its source, while both change. Mark the rows, compare each
// piece of the reading, and the rows that keep their mark are those that the source lacks.
class Review {
 public:
  enum class Mark {
    kStale,      // The row may be wrong, so no patch builds on it. It is committed with the rows.
    kUnchecked,  // The row is trusted, and the mark lasts only as long as the writer.
  };

  // Rows of a batch, ascending.
  struct Findings {
    std::vector<uint32_t> missing;
    std::vector<uint32_t> different;
    std::vector<uint32_t> awaited;  // The table knows that it has these wrong.
  };

  using KeySink = std::function<void(const std::shared_ptr<arrow::RecordBatch>& keys)>;

  // The arguments must outlive it.
  Review(const iceberg::Table& table, const FileSet& files, const Index& index, RowFetcher& fetcher,
         AwaitedKeys& awaited);

  // Stale rows are to be read anyway, so their keys cease to be awaited.
  void Begin(Mark mark, const ShardScope& shard);

  // Unmarks the rows that the upserts of `rows` find, and compares these columns of them. No key
  // may occur twice.
  Findings Compare(const ChangeBatch& rows, std::span<const std::string> columns);

  // Unmarks the shard, and gives the keys of the rows that still had the mark and are not awaited.
  void End(Mark mark, const ShardScope& shard, const KeySink& sink);

  // The keys of the shard's rows. Those that are marked as deleted are left out, here as above.
  void VisitKeys(const ShardScope& shard, const KeySink& sink) { Visit(shards_.Of(shard), sink); }

  // For the table's staging.
  RowMarks& stale() { return stale_; }
  void ForEachKind(const std::function<void(RowMarks&)>& visit);

 private:
  void Visit(const RowSet& rows, const KeySink& sink) const;

  const iceberg::Table& table_;
  const FileSet& files_;
  const Index& index_;
  RowFetcher& fetcher_;
  AwaitedKeys& awaited_;
  ShardRows shards_;
  RowMarks stale_;
  RowMarks unchecked_;
};

}  // namespace headwater
