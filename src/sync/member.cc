#include "sync/member.h"

#include <algorithm>
#include <utility>

namespace headwater {

Member Member::Load(std::string name, const Shard* stored, const ShardRecord* record) {
  Member member{.name = std::move(name)};
  if (stored == nullptr) {
    member.host = record->host;
    member.table = record->table;
    member.halt = record->halt;
    return member;
  }
  member.host = stored->definition->host;
  member.table = stored->definition->table;
  member.committed = *stored;
  member.stored_position = stored->state.position;
  if (record != nullptr && record->epoch == stored->state.epoch) {
    record->Advance(member.committed->state);
    member.halt = record->halt;
    member.let_go_epoch = record->let_go ? record->epoch : 0;
  }
  member.released = member.committed;
  member.needs = member.committed->state.position;
  return member;
}

ShardRecord Member::ToRecord() const {
  ShardRecord record{.host = host, .table = table, .halt = halt};
  if (!committed) return record;
  record.epoch = committed->state.epoch;
  record.unchanged_since = stored_position;
  record.position = committed->state.position;
  record.watermark = committed->state.watermark;
  record.let_go = let_go_epoch >= record.epoch;
  return record;
}

bool Member::IsOf(const LogExtent& log) const {
  if (!released) return false;
  const std::string& identity = released->definition->log_identity;
  return identity == log.identity || log.aliases.contains(identity);
}

std::optional<LogPosition> Member::Hold(const LogExtent& log) const {
  if (!IsOf(log) || has_let_go() || halted_as(Halt::Kind::kLost) || needs < log.start)
    return std::nullopt;
  // Discarding any of it before the check would discard the evidence.
  return log_checked ? needs : LogPosition{};
}

void Member::Jump(const LogPosition& position) {
  LetGo();
  ShardState& state = released->state;
  ++state.epoch;
  needs = state.position = position;
  state.witness = {position};
}

void Member::NoteCommitted(const Shard& stored) {
  const std::optional<Shard> before = std::exchange(committed, stored);
  ShardState& state = committed->state;
  stored_position = state.position;
  if (before && before->state.epoch == state.epoch) {
    state.position = std::max(state.position, before->state.position);
    state.watermark = std::max(state.watermark, before->state.watermark);
  }
  if (released && released->state.epoch == state.epoch) needs = state.position;
}

void Member::NoteIdle() {
  if (!released || (committed && committed->state.epoch != released->state.epoch)) return;
  needs = released->state.position;
  if (!committed) return;  // A restart would copy it from the log's end on.
  committed->state.position = needs;
  committed->state.watermark = released->state.watermark;
}

bool Member::is_copied() const {
  return committed && committed->state.copy.is_final() && released->state.copy.is_final() &&
         committed->state.copy.number == released->state.copy.number;
}

// Until a refresh has begun, they may be keys of another type or under another mask.
void Member::RereadAwaited() {
  if (!follower || awaited.empty()) return;
  const CopyPlan& plan = released->state.copy;
  if (plan.refreshes &&
      (committed->state.copy.number != plan.number || !committed->state.copy.remaining))
    return;
  follower->Reread(awaited);
}

}  // namespace headwater
