#include "sync/table_follower.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace headwater {
namespace {

// A read can wait for hours behind a lock. Reading again is cheaper than remembering all since.
constexpr size_t kMaxTransactionsKept = 100'000;

}  // namespace

TableFollower::TableFollower(Setup setup, SyncMemory& memory)
    : name_(std::move(setup.name)),
      shaper_(std::move(setup.shaper)),
      commit_interval_(setup.commit_interval),
      memory_(memory),
      state_(std::move(setup.state)),
      committed_(std::move(setup.committed)),
      first_position_(state_.position),
      log_check_(state_, setup.stream_start),
      recent_(std::move(setup.source_key), memory.recent),
      queue_(memory.queued) {
  if (setup.keeps_changes) change_log_.emplace(shaper_->schema());
}

void TableFollower::Append(TableChanges changes) {
  if (changes.failure) throw Error(*changes.failure);
  if (changes.batch.size() == 0) return;
  Assert(!changes.transactions.empty(), "every change belongs to a transaction");
  recent_.Add(changes, !state_.copy.done() || reads_.rereading());
  const TransactionMark& last = changes.transactions.back();
  state_.witness = {last.position, last.committed_at};
  CountNulled(changes.nulled);
  changes.batch = shaper_->Apply(std::move(changes.batch));
  queue_.Push(change_log_ ? change_log_->FromStream(changes) : std::move(changes.batch));
}

void TableFollower::Reach(LogPosition reached, Timestamp watermark) {
  reached_ = reached;
  if (!log_check_.passed()) return;
  state_.position = std::max(state_.position, reached);
  state_.watermark = std::max(state_.watermark, watermark);
  Seal();
  ApplyReadyReads();
}

void TableFollower::Seal() {
  queue_.Seal(state_);
  if (queue_.has_whole() && !due_at_) {
    // Tables with the same interval commit together, and share one check of the source.
    const Timestamp now = Now();
    due_at_ = now - now.time_since_epoch() % commit_interval_ + commit_interval_;
  }
  if (queue_.empty() && !writing_ && committed_) {
    committed_->shard.position = state_.position;
    committed_->shard.watermark = state_.watermark;
  }
}

void TableFollower::CountNulled(const NulledCounts& counts) {
  for (const auto& [column, count] : counts) {
    if (count == 0) continue;
    if (!state_.nulled.contains(column)) {
      spdlog::warn(
          "{}: column \"{}\" has values that its type in the lake cannot hold, such as NaN or "
          "infinity. They become NULL, and `status` counts them. To keep them as text, give the "
          "column the type string under `columns`.",
          name_, column);
    }
    state_.nulled[column] += count;
  }
}

std::optional<Read> TableFollower::StartRead(int64_t chunk_bytes,
                                             const std::shared_ptr<const ReadView>& latest) {
  return reads_.Start(state_.copy, chunk_bytes, latest);
}

void TableFollower::FinishRead(Read read) {
  reads_.Finish(std::move(read));
  ApplyReadyReads();
}

void TableFollower::ForgetSeenBy(const ReadView& latest) {
  recent_.ForgetSeenBy(reads_.floor() != nullptr ? *reads_.floor() : latest);
  if (reads_.floor() != nullptr && recent_.transaction_count() > kMaxTransactionsKept) {
    reads_.VoidAll();
    recent_.ForgetSeenBy(latest);
  }
}

void TableFollower::ApplyReadyReads() {
  if (queue_.open() || !log_check_.passed()) return;
  while (auto read = reads_.TakeReady(reached_)) {
    ApplyRead(std::move(*read));
    Seal();
  }
}

void TableFollower::ApplyRead(Read read) {
  if (read.kind != Read::Kind::kKeys && read.plan_number != state_.copy.number) return;
  if (read.kind == Read::Kind::kPlan) {
    state_.copy.Start(std::move(read.plan));
    if (state_.copy.done()) queue_.Push({});
    return;
  }
  if (!read.chunk) {
    spdlog::info("{}: the source rewrote the table's storage, so its copy starts over", name_);
    state_.copy.StartOver();
    return;
  }
  std::optional<ChangeBatch> rows = recent_.Reconcile(*read.chunk);
  if (!rows) {
    reads_.Retry(std::move(read));
    return;
  }
  if (read.kind == Read::Kind::kRange) {
    state_.copy.MarkCopied(read.range);
    copied_rows_ += read.chunk->rows.size();
  }
  CountNulled(read.chunk->nulled);
  ChangeBatch shaped = rows->size() > 0 ? shaper_->Apply(std::move(*rows)) : ChangeBatch();
  if (change_log_ && shaped.size() > 0) shaped = change_log_->FromCopy(shaped, state_.position);
  queue_.Push(std::move(shaped));
}

bool TableFollower::HasJob(bool hurry) const {
  if (writing_) return false;
  // The first job opens the writer, and finds the keys that an earlier run left awaited.
  return !opened_ || HasChangesDue(hurry) || (!hurry && Now() >= upkeep_at_);
}

bool TableFollower::HasChangesDue(bool hurry) const {
  if (queue_.empty()) return false;
  if (queue_.bytes() >= memory_.job_bytes || memory_.queued.full()) return true;
  return queue_.has_whole() && (hurry || Now() >= *due_at_);
}

WriteJob TableFollower::StartJob(bool hurry) {
  writing_ = true;
  if (!std::exchange(opened_, true) || !HasChangesDue(hurry)) return {};
  WriteJob job = queue_.Take(memory_.job_bytes);
  job.in_doubt = in_doubt_;
  if (!queue_.has_whole()) due_at_.reset();
  return job;
}

void TableFollower::FinishJob(WriteResult result) {
  writing_ = false;
  upkeep_at_ = result.upkeep_at;
  if (result.committed) committed_ = std::move(result.committed);
  if (result.voided_copy && state_.copy.number <= *result.voided_copy) {
    spdlog::warn("{}: too many rows need reading again, so its copy starts over", name_);
    state_.copy.StartOver();
  }
  if (!reads_.rereading()) {
    for (std::string& key : result.awaited) key = shaper_->RevealSourceKey(key);
    reads_.Reread(std::move(result.awaited));
  }
  if (!queue_.open() && log_check_.passed()) Seal();
}

std::optional<LogPosition> TableFollower::durable() const {
  if (!log_check_.passed()) return std::nullopt;
  return committed_ ? committed_->shard.position : first_position_;
}

bool TableFollower::HasRead(LogPosition target) const {
  return reached_ >= target && state_.copy.done();
}

CopyProgress TableFollower::progress() const {
  return {.table = name_,
          .rows = copied_rows_,
          .fraction = state_.copy.fraction(),
          .finished = state_.copy.done()};
}

}  // namespace headwater
