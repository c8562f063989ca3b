#pragma once

#include "model/change_stream.h"
#include "model/source.h"
#include "sync/shard_state.h"

namespace headwater {

// Throws an input error unless a table at `position` can go on from this log with nothing missed.
void CheckNoGap(const LogExtent& log, const LogPosition& position);

// A server that was restored from a backup writes a different log at positions that we have read.
// Its slot is then behind our position, so the stream goes over that stretch again, and this checks
// that it has what it had: the table's last transaction, and none after it.
class LogCheck {
 public:
  // `start` is where the stream begins: at the witness, or at the log's start if that is later.
  LogCheck(const ShardState& state, const LogPosition& start);

  // Both throw an input error if the log differs.
  void See(const TransactionMark& transaction);
  void Reach(const LogPosition& reached);

  // Until then nothing may be acknowledged, since that would discard the evidence.
  bool passed() const { return passed_; }

 private:
  [[noreturn]] void Fail() const;

  LogWitness witness_;
  LogPosition position_;
  bool witness_due_;
  bool passed_;
};

}  // namespace headwater
