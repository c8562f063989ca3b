#include "sync/job_writer.h"

#include <ranges>
#include <utility>

namespace headwater {
namespace {

// They are held in memory and saved with each commit. Past this many, a new copy is cheaper.
constexpr size_t kMaxAwaitedKeys = 100'000;

}  // namespace

WriteResult JobWriter::Run(WriteJob job) {
  if (!writer_) writer_.emplace(*std::exchange(table_, std::nullopt), options_, pool_);
  if (!job.batches.empty()) {
    const ChangeBatch changes = ChangeBatch::Concatenate(std::exchange(job.batches, {}));
    writer_->Stage(changes);
  }
  if (writer_->awaited().size() > kMaxAwaitedKeys) {
    writer_->AbandonAwaited();
    abandoned_keys_ = true;
  }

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
    result.committed = {writer_->table().current()->id, std::move(state), live};
  }
  result.awaited = writer_->awaited() | std::views::values | std::ranges::to<std::vector>();
  return result;
}

}  // namespace headwater
