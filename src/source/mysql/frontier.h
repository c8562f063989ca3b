#pragma once

#include <chrono>
#include <optional>
#include <set>

#include "source/mysql/cursor.h"
#include "source/mysql/server.h"

namespace headwater::mysql {

// A transaction is written to the binlog first, and becomes visible to queries a moment later, or
// much later if its commit waits for a replica. MySQL does not say which ones a snapshot sees, so a
// read is placed between two cursors: Visible before it, and Written after it.
class Frontier {
 public:
  // The server must outlive it.
  explicit Frontier(Server& server) : server_(server) {}

  // Every later read sees these, and they are all that an earlier call of any method gave.
  Cursor Visible();

  // All that is visible is among these, and all of these are in the binlog.
  Cursor Written();

  struct Glance {
    Cursor visible;  // As Visible, but it may lag.
    Cursor committed;
  };

  // It does not wait for a commit.
  Glance Peek();

 private:
  using Clock = std::chrono::steady_clock;

  // Without GTIDs, the sessions that may be committing a transaction from before `place`.
  struct Barrier {
    Cursor place;
    Clock::time_point since;
    std::optional<std::set<int64_t>> sessions;  // Nothing stands for any.
  };

  Cursor ReadEnd();
  bool Passes(Barrier& barrier);
  void Await(const std::function<bool()>& has_happened);

  Server& server_;
  std::optional<Barrier> barrier_;
  Cursor passed_{FilePlace()};
};

}  // namespace headwater::mysql
