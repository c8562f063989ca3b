#include "source/postgres/batch_rule.h"

#include <algorithm>

namespace headwater::postgres {
namespace {

constexpr int64_t kMostLogBytesPerMessage = 8 * kKiB;
constexpr int64_t kFarMessages = 200'000;

// Passing over a change costs the server about a tenth of what a batch saves on one, and more than
// one process passes over it. A transaction that stays open makes each batch reread more.
constexpr int64_t kMostRereadsPerMessage = 4;

int64_t MessagesIn(int64_t log_bytes, const LogSample& sample) {
  return log_bytes / std::max<int64_t>(sample.log_bytes / sample.messages, 1);
}

bool RepaysRereading(int64_t messages, const LogSample& sample, const Backlog& backlog) {
  const int64_t batch = std::min({messages, kBatchMessages, MessagesIn(kBatchLogBytes, sample)});
  return MessagesIn(backlog.reread_bytes, sample) <= kMostRereadsPerMessage * batch;
}

}  // namespace

bool IsDense(const LogSample& sample) {
  return sample.messages > 0 && sample.log_bytes <= sample.messages * kMostLogBytesPerMessage;
}

bool ShouldStartBatches(const LogSample& streamed, const Backlog& backlog) {
  if (!IsDense(streamed)) return false;
  const int64_t ahead = MessagesIn(backlog.ahead_bytes, streamed);
  return ahead >= kFarMessages && RepaysRereading(ahead, streamed, backlog);
}

// A new stream rereads too, and more slowly, so what a full batch left over is worth another.
bool ShouldContinueBatches(const LogSample& last_batch, const Backlog& backlog) {
  const bool was_full =
      last_batch.messages >= kBatchMessages || last_batch.log_bytes >= kBatchLogBytes;
  if (!was_full) return ShouldStartBatches(last_batch, backlog);
  return IsDense(last_batch) && backlog.ahead_bytes > 0 &&
         RepaysRereading(kBatchMessages, last_batch, backlog);
}

}  // namespace headwater::postgres
