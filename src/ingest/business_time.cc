#include "ingest/business_time.h"

#include <algorithm>
#include <ranges>

namespace headwater {

void BusinessTime::Know(const std::string& partition, Timestamp now) {
  const auto first = state_.clocks.lower_bound({partition});
  if (first == state_.clocks.end() || first->first.partition != partition)
    state_.clocks[{partition}].heard_at = now;
}

void BusinessTime::Note(const Decoded& decoded, Timestamp now) {
  std::vector<std::optional<Timestamp>> newest(decoded.lanes.size());
  for (const ChangeNote& note : decoded.notes) {
    if (note.role != ChangeNote::Role::kExport)
      newest[note.lane] = std::max(newest[note.lane], note.time);
  }
  for (const auto& [lane, time] : std::views::zip(decoded.lanes, newest)) {
    if (state_.awaits_export) break;
    Know(lane.partition, now);
    const auto stand_in = state_.clocks.find({lane.partition});
    if (stand_in != state_.clocks.end() && stand_in->second.newest == Timestamp()) {
      stand_in->second.heard_at = now;
      if (time) state_.clocks.erase(stand_in);
    }
    // One wrong clock must not make every later event late.
    if (time)
      state_.clocks[lane] = {
          std::max({state_.clocks[lane].newest, std::min(*time, now), Timestamp(Duration(1))}),
          now};
  }
  is_held_ = true;
}

void BusinessTime::Note(const Parcel& parcel, Timestamp now) {
  for (const Portion& portion : parcel.portions) {
    if (portion.partition < 0) continue;
    Know(portion.Name(), now);
    if (portion.drained_at) drained_at_[portion.Name()] = *portion.drained_at;
  }
  if (parcel.drained_at && !state_.awaits_export) {
    Know("", now);
    drained_at_[""] = *parcel.drained_at;
  }
  is_held_ = parcel.is_unordered;
}

void BusinessTime::Advance(bool has_rows) {
  if (state_.awaits_export || state_.clocks.empty()) return;
  Timestamp lowest = Timestamp::max();
  Timestamp newest;
  Timestamp caught_up_at = Timestamp::max();
  Duration all_idle_for = Duration::max();
  for (const auto& [lane, clock] : state_.clocks) {
    const Timestamp drained_at =
        drained_at_.contains(lane.partition) ? drained_at_.at(lane.partition) : Timestamp();
    const bool is_empty = once_ && drained_at != Timestamp() && clock.newest == Timestamp() &&
                          state_.cursors.contains(lane.partition) &&
                          state_.cursors.at(lane.partition).next == 0;
    const Duration idle_for =
        timing_.idle_after ? drained_at - clock.heard_at - *timing_.idle_after : Duration(-1);
    const bool is_idle = timing_.idle_after && (is_empty || idle_for >= Duration());
    lowest = std::min(lowest, is_idle ? drained_at : clock.newest);
    newest = std::max(newest, clock.newest);
    caught_up_at = std::min(caught_up_at, drained_at);
    if (!is_empty) all_idle_for = std::min(all_idle_for, std::max(idle_for, Duration()));
  }
  state_.caught_up_at = std::max(state_.caught_up_at, caught_up_at);
  if (is_held_ || lowest == Timestamp() || (newest == Timestamp() && !has_rows)) return;
  const Timestamp reached = newest == Timestamp() ? lowest - timing_.idle_after.value()
                                                  : std::min(lowest, newest + all_idle_for);
  state_.watermark = std::max(state_.watermark, reached - timing_.lateness);
}

}  // namespace headwater
