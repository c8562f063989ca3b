#include "ingest/change_order.h"

#include <arrow/api.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "table/shard_rows.h"

namespace headwater {
namespace {

using Role = ChangeNote::Role;

// Only other producers' messages come between a delete and its tombstone.
constexpr size_t kMaxAwaitingTombstones = 16;

// A tombstone has no position, so one that is replayed would delete a row that was made since.
bool RepeatsADelete(Op op, const ChangeNote& note, std::vector<uint64_t>& awaiting) {
  if (note.message_key == 0 || op == Op::kRekey) return false;
  const bool was_deleted = std::erase(awaiting, note.message_key) > 0;
  if (note.role == Role::kTombstone) return was_deleted;
  if (op == Op::kDelete) awaiting.push_back(note.message_key);
  if (awaiting.size() > kMaxAwaitingTombstones) awaiting.erase(awaiting.begin());
  return false;
}

int64_t PositionOf(const ChangeNote& note, LaneLog& log) {
  const debezium::Place& place = note.place;
  if (place.server_id != 0) {
    // After a failover, MySQL's files are numbered anew.
    if (log.server_id != 0 && log.server_id != place.server_id &&
        *place.position + log.shift < log.highest)
      log.shift =
          ((log.highest >> debezium::kBitsInFile) + 1 - (*place.position >> debezium::kBitsInFile))
          << debezium::kBitsInFile;
    log.server_id = place.server_id;
  }
  int64_t position = *place.position + log.shift;
  if (note.role == Role::kSnapshot) {
    log.snapshot = std::max(log.snapshot, position);
  } else if (place.may_predate_snapshot) {
    position = std::max(position, log.snapshot);
  }
  log.highest = std::max(log.highest, position);
  return position;
}

}  // namespace

ChangeBatch PutInOrder(const Decoded& decoded, const DecodeRules& rules, IngestState& state) {
  ChangeBatch changes = decoded.changes;
  const bool by_position = rules.is_ordered_by_position();
  std::vector<uint32_t> kept;
  arrow::Int64Builder positions;
  Ok(positions.Reserve(changes.size()));
  std::optional<uint32_t> lane;
  std::vector<uint64_t>* awaiting = nullptr;
  LaneLog* log = nullptr;
  for (uint32_t row = 0; row < changes.size(); ++row) {
    const ChangeNote& note = decoded.notes[row];
    if (lane != note.lane) {
      lane = note.lane;
      awaiting = &state.awaiting_tombstones[decoded.lanes[*lane].partition];
      log = &state.logs[decoded.lanes[*lane]];
    }
    bool is_kept = !RepeatsADelete(changes.ops[row], note, *awaiting);
    if (by_position && note.place.position) {
      const int64_t position = note.role == Role::kExport ? 0 : PositionOf(note, *log);
      positions.UnsafeAppend(position);
      if (changes.ops[row] == Op::kTruncate || !state.truncated_at.empty()) {
        const std::string shard = ShardOf(changes, row).value_or("");
        is_kept &= !state.truncated_at.contains(shard) || position >= state.truncated_at.at(shard);
        if (is_kept && changes.ops[row] == Op::kTruncate) state.truncated_at[shard] = position;
      }
    } else {
      positions.UnsafeAppendNull();
    }
    if (is_kept) kept.push_back(row);
  }
  std::erase_if(state.awaiting_tombstones, [](const auto& each) { return each.second.empty(); });
  std::erase_if(state.logs, [](const auto& each) {
    return each.second.snapshot == 0 && each.second.server_id == 0;
  });
  if (by_position)
    changes.rows = Ok(changes.rows->AddColumn(changes.rows->num_columns(), kPositionColumn,
                                              Ok(positions.Finish())));
  return std::ssize(kept) == changes.size() ? changes : changes.Select(kept);
}

}  // namespace headwater
