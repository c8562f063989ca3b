#include "sync/shard_follower.h"

#include <arrow/record_batch.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace headwater {
namespace {

using Kind = WriteStep::Kind;

// A read can wait for hours behind a lock. Reading again is cheaper than remembering all since.
constexpr size_t kMaxTransactionsKept = 100'000;

// What a column of a batch takes beside its cells, which is most of it in a batch of a few rows.
constexpr int64_t kBytesPerColumn = 512;

}  // namespace

ShardFollower::ShardFollower(Setup setup, SyncMemory& memory)
    : title_(std::move(setup.title)),
      shaper_(std::move(setup.shaper)),
      spool_folder_(std::move(setup.spool_folder)),
      memory_(memory),
      progress_{.state = std::move(setup.state)},
      log_end_(setup.log_end),
      log_check_(progress_.state, setup.stream_start),
      recent_(std::move(setup.source_key), memory.recent) {
  if (setup.keeps_changes) change_log_.emplace(shaper_->schema());
}

void ShardFollower::Append(TableChanges changes, bool is_piece) {
  if (changes.failure) throw Error(*changes.failure);
  // A refresh that has yet to begin will see what these did.
  if (changes.has_unlogged && !AwaitsReview(state().copy)) has_unlogged_ = true;
  if (changes.batch.size() == 0) return;
  Assert(!changes.transactions.empty(), "every change belongs to a transaction");
  recent_.Add(changes, WantsReads());
  const TransactionMark& last = changes.transactions.back();
  witness_ = {last.position, last.committed_at};
  for (const auto& [column, count] : changes.nulled) nulled_[column] += count;
  // A later read would not give the values of this change.
  if (change_log_) std::ranges::replace(changes.batch.ops, Op::kReread, Op::kUpsert);
  changes.batch = shaper_->Apply(std::move(changes.batch));
  ChangeBatch batch = change_log_ ? change_log_->FromStream(changes) : std::move(changes.batch);
  if (!is_piece) {
    last_ = std::move(batch);
    return;
  }
  if (!spool_) spool_ = std::make_unique<Journal>(spool_folder_);
  spool_->Add(batch);
  spool_->Spill();
}

void ShardFollower::Reach(const LogPosition& reached, Timestamp watermark) {
  reached_ = reached;
  if (!log_check_.passed()) return;
  CloseTransactions();
  state().position = std::max(state().position, reached);
  state().watermark = std::max(state().watermark, watermark);
  ApplyReadyReads();
  RefreshIfOutdated();
}

bool ShardFollower::AwaitsReview(const CopyPlan& copy) const {
  return copy.refreshes && !change_log_ && !copy.remaining && begun_ != copy.number;
}

void ShardFollower::RefreshIfOutdated() {
  if (!state().copy.outdated || !state().copy.done() || !plan().done()) return;
  spdlog::info("{}: rows may have changed with no word in the log, so it is copied again", title_);
  check_.reset();
  begun_.reset();
  state().copy.Refresh();
  progress_.must_commit = true;
  NoteNews();
}

void ShardFollower::CloseTransactions() {
  if (std::exchange(has_unlogged_, false) && !std::exchange(state().copy.outdated, true)) {
    progress_.must_commit = true;
    NoteNews();
  }
  if (!witness_) return;
  state().witness = *std::exchange(witness_, std::nullopt);
  CountNulled(std::exchange(nulled_, {}));
  if (spool_) Push({.spool = std::move(spool_)});
  if (last_) Push({.batch = *std::exchange(last_, std::nullopt)});
  progress_.must_commit = true;
}

void ShardFollower::Push(WriteStep step) {
  const int64_t columns = step.batch.rows ? step.batch.rows->num_columns() : 0;
  const int64_t bytes = step.batch.bytes() + columns * kBytesPerColumn;
  step.lease = memory_.queued.Take(bytes);
  progress_.bytes += bytes;
  progress_.steps.push_back(std::move(step));
  NoteNews();
}

void ShardFollower::NoteNews() {
  if (!progress_.since) progress_.since = Now();
}

ShardFollower::Progress ShardFollower::TakeProgress() {
  return std::exchange(progress_, {.state = progress_.state});
}

void ShardFollower::CountNulled(const NulledCounts& counts) {
  for (const auto& [column, count] : counts) {
    if (count == 0) continue;
    if (!state().nulled.contains(column)) {
      spdlog::warn(
          "{}: column \"{}\" has values that its type in the lake cannot hold, such as NaN or "
          "a date that no calendar has. They become NULL, and `status` counts them. To keep "
          "numbers and dates as text, give the column the type string under `columns`.",
          title_, column);
    }
    state().nulled[column] += count;
  }
}

// A log of changes has no rows to compare with, and takes all that is read.
std::optional<Reading> ShardFollower::reading() const {
  if (check_) return check_->reading;
  return plan().refreshes && !change_log_ ? std::optional(Reading::kRefresh) : std::nullopt;
}

void ShardFollower::StartCheck(Reading reading) {
  Assert(plan().done(), "a shard is read for one reason at a time");
  check_ = {reading, {.number = plan().number + 1}};
  rows_read_ = 0;
}

// A review's marks come before its plan, which waits for running transactions. So a change either
// is seen by the reads, or takes the mark off its row.
std::optional<Read> ShardFollower::StartRead(int64_t chunk_bytes,
                                             const std::shared_ptr<const ReadView>& latest) {
  if (reading() && !plan().remaining && begun_ != plan().number) {
    if (!check_ && state().position < log_end_) return std::nullopt;
    begun_ = plan().number;
    Push({Kind::kBegin, *reading()});
  }
  std::optional<Read> read = reads_.Start(plan(), chunk_bytes, latest);
  if (read && read->range.is_keyed()) read->range.keys = shaper_->RevealSourceKey(read->range.keys);
  return read;
}

void ShardFollower::FinishRead(Read read) {
  const auto conceal = [this](CopyRange& range) {
    if (range.is_keyed()) range.keys = shaper_->ConcealSourceKey(std::move(range.keys));
  };
  conceal(read.range);
  std::ranges::for_each(read.plan, conceal);
  reads_.Finish(std::move(read));
  ApplyReadyReads();
}

void ShardFollower::ForgetSeenBy(const ReadView& latest) {
  recent_.ForgetSeenBy(reads_.floor() != nullptr ? *reads_.floor() : latest);
  if (reads_.floor() != nullptr && recent_.transaction_count() > kMaxTransactionsKept) {
    reads_.VoidAll();
    recent_.ForgetSeenBy(latest);
  }
}

void ShardFollower::Reread(std::vector<std::string> keys) {
  if (reads_.rereading()) return;
  for (std::string& key : keys) key = shaper_->RevealSourceKey(key);
  reads_.Reread(std::move(keys));
}

void ShardFollower::ApplyReadyReads() {
  if (witness_ || has_unlogged_ || !log_check_.passed()) return;
  while (auto read = reads_.TakeReady(reached_)) ApplyRead(std::move(*read));
}

void ShardFollower::ApplyRead(Read read) {
  const bool of_plan = read.kind != Read::Kind::kKeys;
  if (of_plan && read.plan_number != plan().number) return;
  if (read.kind == Read::Kind::kPlan) {
    mutable_plan().Start(std::move(read.plan));
  } else if (!read.chunk) {
    spdlog::info("{}: the source rewrote the table's storage, so its copy starts over", title_);
    mutable_plan().StartOver();
    return;
  } else if (std::optional<ChangeBatch> rows = recent_.Reconcile(*read.chunk)) {
    if (of_plan) {
      mutable_plan().MarkCopied(read.range);
      rows_read_ += read.chunk->rows.size();
    }
    if (!of_plan || !check_) CountNulled(read.chunk->nulled);
    ApplyRows(*std::move(rows), of_plan ? reading() : std::nullopt);
  } else {
    reads_.Retry(std::move(read));
    return;
  }
  if (of_plan && plan().done() && reading()) Push({Kind::kEnd, *reading()});
  if (!of_plan || (!check_ && (read.chunk || plan().done()))) {
    progress_.must_commit = true;
    NoteNews();
  }
}

void ShardFollower::ApplyRows(ChangeBatch rows, std::optional<Reading> reading) {
  if (rows.size() == 0) return;
  rows = shaper_->Apply(std::move(rows));
  if (change_log_) rows = change_log_->FromCopy(rows, state().position);
  Push({reading ? Kind::kCompare : Kind::kApply, reading.value_or(Reading{}), std::move(rows)});
}

}  // namespace headwater
