#include "sync/progress_report.h"

#include <ranges>

namespace headwater {
namespace {

constexpr Duration kInterval = std::chrono::milliseconds(200);

CopyProgress ProgressOf(const Mirror& mirror) {
  CopyProgress progress{.finished = true};
  double shards = 0;
  for (const Member& member : mirror.members() | std::views::values) {
    if (!member.released) continue;
    const CopyPlan& plan = member.follower ? member.follower->plan() : member.released->state.copy;
    ++shards;
    progress.fraction += plan.fraction();
    if (!member.follower) continue;
    progress.rows += member.follower->rows_read();
    progress.finished &= plan.done();
  }
  if (shards > 0) progress.fraction /= shards;
  return progress;
}

}  // namespace

void ProgressReport::Show(const std::deque<Mirror>& mirrors, bool last) {
  if (!listener_) return;
  const bool due = last || Now() >= shown_at_ + kInterval;
  if (due) shown_at_ = Now();
  for (const Mirror& mirror : mirrors) {
    CopyProgress progress = ProgressOf(mirror);
    if (progress.finished && !shown_.contains(&mirror)) continue;
    CopyProgress& shown = shown_[&mirror];
    progress.rows = std::max(progress.rows, shown.rows);
    progress.finished |= last;
    shown = progress;
    if (!due && !progress.finished) continue;
    progress.table = mirror.spec().name;
    if (progress.rows > 0 || progress.finished) listener_(progress);
    if (progress.finished) shown_.erase(&mirror);
  }
}

}  // namespace headwater
