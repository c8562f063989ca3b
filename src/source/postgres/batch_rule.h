#pragma once

#include <cstdint>
#include <utility>

#include "base/units.h"
#include "model/position.h"

// When batches beat the stream. They save the server a write to the socket for each message, and
// cost it further passes over the log, so the rule counts in messages and never in log alone.
namespace headwater::postgres {

// A batch ends with the transaction that passes either. The server keeps it in a temporary file.
constexpr int64_t kBatchMessages = 500'000;
constexpr int64_t kBatchLogBytes = kGiB;

// Negative if `to` comes first.
inline int64_t BytesBetween(const LogPosition& from, const LogPosition& to) {
  return static_cast<int64_t>(to.offset() - from.offset());
}

// A stretch of the log that was read, by which the log around it is judged.
struct LogSample {
  int64_t log_bytes = 0;
  int64_t messages = 0;
};

// The log around a reader.
struct Backlog {
  int64_t ahead_bytes = 0;
  int64_t reread_bytes = 0;  // Behind it, back to where the server must begin to decode.
};

// False where the log is mostly that of other databases or tables.
bool IsDense(const LogSample& sample);

bool ShouldStartBatches(const LogSample& streamed, const Backlog& backlog);
bool ShouldContinueBatches(const LogSample& last_batch, const Backlog& backlog);

}  // namespace headwater::postgres
