#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/change_batch.h"
#include "model/change_stream.h"

namespace headwater {

// Which committed transactions a read saw. A later view sees all that an earlier one did.
class ReadView {
 public:
  virtual ~ReadView() = default;
  virtual bool Sees(const TransactionMark& transaction) const = 0;
};

// A stretch of a table's storage, in the source's own units, such as row slots. It is stored with
// the table, so only `keys` may hold a value of a row.
struct CopyRange {
  std::string part;  // Names the storage, and changes when that is rewritten.
  int64_t begin = 0;
  int64_t end = 0;
  int64_t bytes_per_unit = 1;  // An estimate, with values that are stored out of line.

  // For a range that only its keys bound: those, in the source's own encoding. It is then the only
  // range of its part, its units are a guess, and it is read from its start, one read at a time.
  std::string keys;
  bool is_keyed() const { return !keys.empty(); }

  bool operator==(const CopyRange& other) const = default;
};

struct Chunk {
  ChangeBatch rows;  // No cell is absent.
  std::shared_ptr<const ReadView> view;

  // Every transaction that `view` sees lies before this position, and the stream will reach it soon
  // even if nobody writes again.
  LogPosition end{};

  NulledCounts nulled;
};

// The first part of what was asked for: at least one unit of a range, or one key.
struct PrefixChunk {
  Chunk chunk;
  int64_t length = 0;
  std::string rest;  // The `keys` of what is left of a keyed range. Empty if nothing is.
};

// Reads rows as they are now, each call in one short transaction. It gives the same values as the
// stream. One thread uses it; different readers run in parallel. An input or config error is about
// the table that was asked for, and leaves the reader usable.
class SourceReader {
 public:
  virtual ~SourceReader() = default;

  // Waits until every transaction that is running now has ended and is visible.
  virtual void AwaitRunningTransactions() = 0;

  // See Chunk::end.
  virtual LogPosition LogEnd() = 0;

  // Ranges, none empty, that cover every row written before this call.
  virtual std::vector<CopyRange> PlanCopy(TableHandle table) = 0;

  // Reads the range, or a prefix of it if the rows would take much more than `max_bytes`. Returns
  // nothing if the storage was rewritten since the range was planned.
  virtual std::optional<PrefixChunk> ReadRange(TableHandle table, const CopyRange& range,
                                               int64_t max_bytes) = 0;

  // Takes values of ChangeBatch::source_keys, and reads a prefix of them likewise. The chunk has a
  // delete for each key that was read, then an upsert for each row that exists.
  virtual PrefixChunk ReadKeys(TableHandle table, std::span<const std::string> source_keys,
                               int64_t max_bytes) = 0;
};

}  // namespace headwater
