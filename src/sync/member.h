#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/source.h"
#include "sync/shard_follower.h"
#include "sync/shard_state.h"
#include "sync/source_record.h"
#include "sync/verdict.h"

namespace headwater {

// What is known of one shard of a table, across connections to its host.
struct Member {
  // What the user has asked for. It is taken up when the host is next connected to.
  struct Wish {
    enum class Kind { kResync, kReattach, kApprove };

    Kind kind = Kind::kResync;
    std::string request;
  };

  std::string name;
  std::string host;
  TableName table;

  std::optional<Shard> released;   // After all that the table's queue has. Nothing if it is new.
  std::optional<Shard> committed;  // Moved on to the position that it is known to hold for.
  LogPosition stored_position{};   // That of `committed`, as it was committed.
  int64_t first_item = 0;          // Of the queue. Earlier ones are about another of this name.
  int64_t last_item = 0;
  bool unsent = false;  // `released` has moved on since that item.

  std::unique_ptr<ShardFollower> follower;  // Null unless it is being followed.
  std::optional<Halt> halt;
  std::optional<Wish> wish;
  std::optional<Reshaping> reshaping;   // What its last connection ended with.
  std::string approved;                 // The message of the halt that the user has approved.
  std::string logged;                   // That of the last halt in the log.
  std::optional<ColumnMap> wanted;      // While it disagrees with the others.
  std::optional<Timestamp> gone_since;  // Its host no longer has it, or has left the config.
  std::vector<std::string> awaited;     // See WriteResult.
  std::optional<Verdict> verdict;       // Of the last check.
  bool checking = false;   // Its follower has begun a check, whose verdict has not come.
  bool caught_up = false;  // With the log's end as it was when it was admitted.

  LogPosition needs{};       // The log from here on.
  bool log_checked = false;  // See LogCheck.
  int64_t let_go_epoch = 0;  // No log is kept for this epoch.

  static Member Load(std::string name, const Shard* stored, const ShardRecord* record);
  ShardRecord ToRecord() const;

  bool halted_as(Halt::Kind kind) const { return halt && halt->kind == kind; }
  // It is halted only for as long as its own columns, or other shards', stay as they are.
  bool waits_for_source() const { return wanted || halted_as(Halt::Kind::kRefused); }
  std::string why_afresh() const { return reshaping ? reshaping->why_afresh : ""; }
  bool in_doubt() const { return released && released->state.in_doubt; }
  bool has_let_go() const { return released && released->state.epoch == let_go_epoch; }
  void LetGo() { let_go_epoch = released ? released->state.epoch : 0; }

  // Whether its rows come from this log.
  bool IsOf(const LogExtent& log) const;

  // How far the log may be discarded for all that it cares. Nothing if it needs none of it.
  std::optional<LogPosition> Hold(const LogExtent& log) const;

  // Sets its position anew. Until that is committed, a restart copies it afresh.
  void Jump(const LogPosition& position);

  // Takes in a commit, and that none of its items is left to commit.
  void NoteCommitted(const Shard& stored);
  void NoteIdle();

  // Whether what is committed has all of its copy, as far as that has been planned.
  bool is_copied() const;

  // Has the follower read the awaited keys again, unless a copy is about to read all.
  void RereadAwaited();
};

}  // namespace headwater
