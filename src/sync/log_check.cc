#include "sync/log_check.h"

#include <format>

#include "base/error.h"

namespace headwater {

void CheckNoGap(const LogExtent& log, const LogPosition& position) {
  std::string cause;
  if (!log.is_kept_for_us()) {
    const std::optional<std::string> gap = log.find_gap(position);
    if (!gap) return;
    cause = *gap;
  } else if (!log.start) {
    cause = std::format("{} {}, and this table's position is {}", log.name, log.why_lost,
                        ToString(position));
  } else if (*log.start > position) {
    cause = std::format("{} starts at {}, after this table's position {}", log.name,
                        ToString(*log.start), ToString(position));
  } else if (log.end < position) {
    cause = std::format(
        "the source's log ends at {}, before this table's position {}, as after a restore from a "
        "backup",
        ToString(log.end), ToString(position));
  } else {
    return;
  }
  throw Error(ErrorKind::kInput, "a gap in the log: " + cause);
}

LogCheck::LogCheck(const ShardState& state, const LogPosition& start)
    : witness_(state.witness),
      position_(state.position),
      witness_due_(witness_.committed_at && witness_.position >= start),
      passed_(start >= position_) {}

void LogCheck::See(const TransactionMark& transaction) {
  if (passed_ || transaction.position < witness_.position) return;
  if (transaction.position >= position_) {
    Reach(transaction.position);
  } else if (transaction.position == witness_.position &&
             transaction.committed_at == witness_.committed_at) {
    witness_due_ = false;
  } else {
    Fail();
  }
}

void LogCheck::Reach(const LogPosition& reached) {
  if (passed_ || reached < position_) return;
  if (witness_due_) Fail();
  passed_ = true;
}

void LogCheck::Fail() const {
  throw Error(
      ErrorKind::kInput,
      std::format("a gap in the log: before this table's position {} it is not the log that "
                  "was read, as after a restore from a backup",
                  ToString(position_)));
}

}  // namespace headwater
