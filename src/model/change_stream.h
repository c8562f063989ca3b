#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "model/change_batch.h"
#include "model/position.h"

namespace headwater {

// A table that a Source follows. Handles count from zero in the order of Source::Follow.
enum class TableHandle : uint32_t {};

enum class TransactionId : uint64_t {};

// For each column, how many of its values the lake's type cannot hold and were made null.
using NulledCounts = std::map<std::string, int64_t>;

struct TransactionMark {
  TransactionId id{};
  uint64_t origin = 0;     // Whose numbering the id is in, where a log has several.
  LogPosition position{};  // Where its commit record starts.
  Timestamp committed_at;
  int64_t end_row = 0;  // Its changes end before this row, and start where the last mark's end.
};

// A table can no longer be read as it was planned to be. Follow it again, on a new connection.
struct Reshaping {
  // If not empty, why it must then be copied afresh. Otherwise Source::Follow will tell.
  std::string why_afresh;
};

struct TableChanges {
  TableHandle table{};
  ChangeBatch batch;  // May have no rows; then `batch.rows` may be null.

  // Every transaction that touched the table; each piece of a large one has a mark too. One from
  // before the table's own position has a mark and no rows, by which the caller can tell that this
  // is still the log it read last time.
  std::vector<TransactionMark> transactions;

  std::vector<uint32_t> inserts;  // The upserts that the source knows to be of new rows, ascending.
  NulledCounts nulled;

  // One of the transactions may have changed rows in a way that only a copy can tell.
  bool has_unlogged = false;

  // A change could not be decoded. The batch ends before the transaction that holds it, earlier
  // pieces of that transaction are void, and nothing more comes for this table.
  std::optional<Error> failure;
  std::optional<Reshaping> reshaping;  // Likewise.
};

// A stretch of the log. It holds either whole transactions, of which the first may finish the
// pieces delivered before it, or a piece: changes that may be committed only together with what
// follows, as the start of a large transaction. A kRekey and the delete before it are never parted.
struct Delivery {
  std::vector<TableChanges> tables;    // Those with something to say.
  std::optional<LogPosition> reached;  // Empty for a piece. It never goes back.
  Timestamp committed_at;              // Of the last whole transaction seen, or zero.
};

// One shard's log, decoded. One thread uses it, except for Acknowledge.
class ChangeStream {
 public:
  virtual ~ChangeStream() = default;

  // Returns once a delivery is full, or after about `wait` with whatever is whole. Returns
  // nothing if neither a change nor a new position came. Throws if the connection is lost.
  virtual std::optional<Delivery> Next(Duration wait) = 0;

  // Tells the server that we are alive without reading. Call it several times a second while too
  // busy to call Next.
  virtual void KeepAlive() = 0;

  // Lets the server discard the log before `durable`. Any thread may call it; the next call of
  // another method sends it.
  virtual void Acknowledge(const LogPosition& durable) = 0;

  // Sends the last acknowledgement, and waits briefly for the server to take it and let go.
  virtual void Close() = 0;
};

}  // namespace headwater
