#pragma once

#include <map>
#include <string>

#include "ingest/ingest_spec.h"
#include "ingest/ingest_state.h"

namespace headwater {

// Keeps a table's watermark: the lowest, over its lanes, of the newest event time less the
// lateness.
//
// An idle lane stands at the last moment at which its partition was seen to have no more, so one
// that cannot be reached stays behind. Once all are idle, the watermark goes on from the newest
// event at the pace of the clock.
class BusinessTime {
 public:
  // `state` must outlive it. With `once`, a partition that has never had a message is idle at once.
  BusinessTime(const Timing& timing, bool once, IngestState& state)
      : timing_(timing), once_(once), state_(state) {}

  // The table has taken these.
  void Note(const Decoded& decoded, Timestamp now);
  void Note(const Parcel& parcel, Timestamp now);

  // Moves the state's watermark and `caught_up_at` on, if they can be. A table that `has_rows` of
  // a snapshot or an export, and no event yet, gets a watermark once all its lanes are idle.
  void Advance(bool has_rows = false);

 private:
  // Adds a clock that stands for a partition until it has an event.
  void Know(const std::string& partition, Timestamp now);

  Timing timing_;
  bool once_;
  IngestState& state_;
  std::map<std::string, Timestamp> drained_at_;  // By partition.
  bool is_held_ = true;
};

}  // namespace headwater
