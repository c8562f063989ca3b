#include "sync/commit_queue.h"

#include <utility>

namespace headwater {

void CommitQueue::Push(ChangeBatch batch) {
  const int64_t bytes = batch.bytes();
  steps_.push_back({std::move(batch), bytes, budget_.Take(bytes)});
  bytes_ += bytes;
  open_ = true;
}

void CommitQueue::Seal(const ShardState& state) {
  if (steps_.empty()) {
    if (!open_) return;
    steps_.emplace_back();
  }
  if (!steps_.back().sealed) ++seals_;
  steps_.back().sealed = state;
  open_ = false;
}

WriteJob CommitQueue::Take(int64_t max_bytes) {
  size_t count = 0;
  size_t whole_count = 0;
  for (int64_t bytes = 0; count < steps_.size() && bytes < max_bytes; ++count) {
    bytes += steps_[count].bytes;
    if (steps_[count].sealed) whole_count = count + 1;
  }
  WriteJob job;
  for (size_t left = whole_count > 0 ? whole_count : count; left > 0; --left) {
    Step& step = steps_.front();
    bytes_ -= step.bytes;
    if (step.sealed) --seals_;
    if (step.batch.size() > 0) job.batches.push_back(std::move(step.batch));
    job.leases.push_back(std::move(step.lease));
    job.commit = std::move(step.sealed);
    steps_.pop_front();
  }
  return job;
}

}  // namespace headwater
