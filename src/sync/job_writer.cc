#include "sync/job_writer.h"

#include <ranges>
#include <utility>

#include "base/error.h"
#include "table/own_state.h"

namespace headwater {
namespace {

// They are held in memory and saved with each commit. Past this many, a new copy is cheaper.
constexpr size_t kMaxAwaitedKeys = 100'000;

}  // namespace

WriteResult JobWriter::Run(WriteJob job) {
  try {
    if (!writer_) {
      writer_.emplace(opened_.Clone(), options_, pool_);
      upkeep_.emplace(*writer_, upkeep_pool_);
    }
    if (!writer_->in_progress()) writer_->Refresh();
    writer_->TidyCache();
    if (IsPaused(writer_->table())) return {.paused = true};
    WriteResult result = Write(std::move(job));
    result.upkeep_at = upkeep_->Step();
    return result;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kConflict && writer_ && IsPaused(writer_->table()))
      return {.paused = true};
    // Another process may have erased a file of the version that we were still reading.
    if (error.kind() != ErrorKind::kInput || (writer_ ? writer_->table() : opened_).IsNewest())
      throw;
    throw Error(ErrorKind::kConflict, error.what(), "Another process has changed the table.");
  }
}

void JobWriter::Settle(const std::stop_token& stop) {
  if (upkeep_) upkeep_->Settle(stop);
}

WriteResult JobWriter::Write(WriteJob job) {
  if (!job.batches.empty()) {
    const ChangeBatch changes = ChangeBatch::Concatenate(std::exchange(job.batches, {}));
    writer_->Stage(changes);
  }
  if (writer_->awaited().size() > kMaxAwaitedKeys) {
    writer_->staging().AbandonAwaited();
    abandoned_keys_ = true;
  }

  if (!job.commit) writer_->staging().Spill();

  WriteResult result;
  if (job.commit) {
    ShardState& state = *job.commit;
    // Jobs that were sealed before the follower hears of this still carry the void plan.
    if (std::exchange(abandoned_keys_, false)) voided_copy_ = state.copy.number;
    if (voided_copy_ && state.copy.number <= *voided_copy_) {
      state.copy.StartOver();
      result.voided_copy = voided_copy_;
    }
    const bool live = state.copy.done() && writer_->awaited().empty() && !job.in_doubt;
    writer_->Commit(ToSummary(state, live));
    result.committed = {state.position, std::move(state), live};
  }
  result.awaited = writer_->awaited() | std::views::values | std::ranges::to<std::vector>();
  return result;
}

}  // namespace headwater
