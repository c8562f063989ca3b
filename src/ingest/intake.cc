#include "ingest/intake.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/parallel.h"
#include "sync/enrolment.h"
#include "sync/mirror.h"

namespace headwater {

Intake::Intake(const IngestTable& spec, const SyncContext& context, Tasks& tasks,
               TableRecord record)
    : spec_(spec), context_(context), tasks_(tasks), record_(std::move(record)) {
  record_.error.reset();
  record_.removed = false;
  record_.followed = true;
  Guard([&] {
    loader_ = std::make_unique<Loader>(spec, context, &record_);
    Absorb(loader_->Describe());
  });
}

void Intake::Guard(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (!StopsOneTable(error)) throw;
    Fail(error);
  }
}

void Intake::Fail(const Error& error) {
  if (record_.error) return;
  record_.error = error;
  has_news_ = true;
  spdlog::error("{}", error.About(spec_.name).Describe());
}

void Intake::Take(Parcel parcel) {
  if (!is_open()) return;
  has_ended_ = parcel.ended || parcel.failure;
  has_skipped_gap_ |= parcel.skips_gap;
  // Where it begins must be durable at once, or a restart would begin later.
  if (!commit_at_)
    commit_at_ = state_.has_begun ? NextBoundary(Now(), spec_.commit_interval) : Now();
  const int64_t bytes = parcel.bytes();
  const bool is_ready =
      parcel.is_sample ||
      std::ranges::all_of(parcel.portions, &std::span<const Message>::empty, &Portion::messages);
  const bool grows = parcel.is_sample;
  // The lease is for what it decodes to as well.
  queue_.push_back(
      {std::make_shared<Load>(Load{.parcel = std::move(parcel),
                                   .lease = context_.memory.queued.Take(bytes + bytes / 2)}),
       bytes, is_ready, is_ready, grows});
}

// Nothing is decoded for columns that are about to change. A job that is running has a core to
// itself, since no other can help it.
void Intake::StartDecoding() {
  const int most = columns_->fields.empty() ? 1 : ParallelThreads() + (is_running_ ? 0 : 1);
  for (Queued& queued : queue_) {
    if (queued.grows || is_growing_ || decoding_ >= most) return;
    if (std::exchange(queued.is_started, true)) continue;
    ++decoding_;
    queued.load->decoded_for = columns_;
    tasks_.Spawn(
        context_.pool,
        [this, load = queued.load] {
          load->decoded = Decode(load->parcel.portions, {}, *load->decoded_for, spec_.decode);
        },
        [this, load = queued.load.get()](std::future<void> outcome) {
          --decoding_;
          Guard([&] { outcome.get(); });
          const auto done =
              std::ranges::find(queue_, load, [](const Queued& each) { return each.load.get(); });
          if (done == queue_.end() || !load->decoded) return;
          done->is_ready = true;
          done->grows = load->decoded->schema.fields.size() != load->decoded_for->fields.size() ||
                        !Type::Struct(load->decoded->schema.fields)
                             .PromotesTo(Type::Struct(load->decoded_for->fields));
        });
  }
}

void Intake::Step(bool hurry) {
  if (!is_active()) {
    if (decoding_ == 0) queue_.clear();
    return;
  }
  StartDecoding();
  if (is_running_) return;
  size_t ready = 0;
  int64_t bytes = 0;
  bool grows = false;
  for (; ready < queue_.size() && queue_[ready].is_ready && bytes < context_.memory.job_bytes;
       ++ready) {
    bytes += queue_[ready].bytes;
    grows |= queue_[ready].grows;
  }
  const bool commit = commit_at_ && (((hurry || has_ended_) && ready == queue_.size()) ||
                                     (Now() >= *commit_at_ && (ready > 0 || queue_.empty())));
  const bool is_full = bytes >= context_.memory.job_bytes / 4 ||
                       (context_.memory.queued.full() &&
                        (ready > 0 ? decoding_ == 0 : holds_rows_ && queue_.empty()));
  if (!commit && !grows && !is_full && (commit_at_ || hurry || Now() < upkeep_at_)) return;
  is_growing_ = grows;
  StartJob(ready, commit);
}

void Intake::StartJob(size_t loads, bool commit) {
  std::vector<std::shared_ptr<Load>> job;
  for (; job.size() < loads; queue_.pop_front()) job.push_back(std::move(queue_.front().load));
  if (commit)
    commit_at_ =
        queue_.empty() ? std::nullopt : std::optional(NextBoundary(Now(), spec_.commit_interval));
  is_running_ = true;
  tasks_.Spawn(
      context_.pool,
      [this, job = std::move(job), commit]() mutable {
        return loader_->Run(std::move(job), commit);
      },
      [this, commit](std::future<LoadResult> outcome) {
        is_running_ = is_growing_ = false;
        Guard([&] { Absorb(outcome.get()); });
        has_committed_ |= commit;
      });
}

void Intake::Absorb(LoadResult result) {
  if (result.paused && !std::exchange(is_paused_, true))
    spdlog::info("{}: it is paused", spec_.name);
  if (!result.columns) return;
  columns_ = std::move(result.columns);
  upkeep_at_ = result.upkeep_at;
  holds_rows_ = result.holds_rows;
  has_news_ |= record_.table_uuid != result.table_uuid;
  record_.table_uuid = result.table_uuid;
  if (result.durable) {
    has_news_ |= result.durable->commit != state_.commit ||
                 result.durable->cursors != state_.cursors ||
                 result.durable->has_begun != state_.has_begun ||
                 result.durable->awaits_export != state_.awaits_export;
    state_ = *std::move(result.durable);
    record_.progress = state_.Serialize();
  }
  if (result.failure) Fail(*result.failure);
}

Timestamp Intake::due_at() const {
  return is_active() && !is_running_ ? commit_at_.value_or(upkeep_at_) : Timestamp::max();
}

void Intake::Settle(const std::stop_token& stop) {
  if (is_active()) Guard([&] { loader_->Settle(stop); });
}

}  // namespace headwater
