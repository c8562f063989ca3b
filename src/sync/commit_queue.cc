#include "sync/commit_queue.h"

#include <algorithm>
#include <utility>

namespace headwater {
namespace {

int64_t BytesIn(const WriteJob& job) {
  int64_t bytes = 0;
  for (const ShardUpdate& update : job.updates) {
    for (const WriteStep& step : update.steps) bytes += step.lease.get_deleter().bytes;
  }
  return bytes;
}

}  // namespace

void CommitQueue::Push(WriteJob item) {
  bytes_ += BytesIn(item);
  items_.push_back(std::move(item));
  ++pushed_;
}

WriteJob CommitQueue::Take(int64_t max_bytes) {
  WriteJob job;
  for (const int64_t before = bytes_; !items_.empty() && before - bytes_ < max_bytes;) {
    WriteJob& next = items_.front();
    if (job.change || (next.change && !job.updates.empty())) break;
    bytes_ -= BytesIn(next);
    job.change = std::move(next.change);
    job.must_commit |= next.must_commit;
    std::ranges::move(next.updates, std::back_inserter(job.updates));
    items_.pop_front();
  }
  return job;
}

void CommitQueue::Clear() {
  items_.clear();
  bytes_ = 0;
}

}  // namespace headwater
