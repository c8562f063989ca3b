#pragma once

#include <map>
#include <optional>

#include "sync/mirror.h"

namespace headwater {

// A shard as one connection to its host follows it.
struct Seat {
  Mirror& mirror;
  Member& member;
  Timestamp checked_at;

  // What went wrong may be the work of a schema change, so the next check of the source decides.
  std::optional<Error> error;
  std::optional<Reshaping> reshaping;

  bool faulted() const { return error || reshaping; }

  // Null once it has faulted, or its table has ceased to follow it.
  ShardFollower* follower() const { return faulted() ? nullptr : member.follower.get(); }

  // Runs `step` on the follower, if there is one, and keeps an error that is the table's own.
  void With(const auto& step) {
    try {
      if (ShardFollower* const running = follower()) step(*running);
    } catch (const Error& thrown) {
      if (!StopsOneTable(thrown)) throw;
      error = thrown;
    }
  }
};

using Seats = std::map<TableHandle, Seat>;

}  // namespace headwater
