#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/retry.h"
#include "derive/derived_table.h"

namespace headwater {

// Derived tables that read each other. They move in waves: a wave takes one snapshot of each table
// that they come of, so two of them that meet again further down agree. One thread at a time uses
// it.
class Chain {
 public:
  // Each table stands after those that it reads. The arguments must outlive it.
  Chain(std::span<const DerivedSpec* const> tables, const DeriveContext& context);

  // Runs a wave, and returns when the next is due. Nothing once there is no more to do for `once`.
  std::optional<Timestamp> Step();

  struct Trouble {
    Error error;
    bool stops = false;  // It will not pass by itself.
  };

  // For each table, by name.
  std::map<std::string, std::optional<Trouble>> Troubles() const;

 private:
  struct Member {
    const DerivedSpec& spec;
    RetryPolicy retry;
    std::optional<DerivedTable> table;
    std::optional<Trouble> trouble;
    Timestamp resume_at;
    std::string failed_on;  // The inputs' snapshots, which must change for another try.
  };

  void Turn(Member& member);
  void Fail(Member& member, const Error& error, Duration spent);
  const Version& HeadOf(const InputSpec& input);
  std::optional<Target> Aim(const DerivedSpec& spec);

  const DeriveContext& context_;
  std::deque<Member> members_;
  Timestamp began_;  // This wave.
  std::map<std::string, Version> heads_;
  std::set<std::string> seen_;  // The heads that this wave has taken.
  bool has_moved_ = false;      // One of them has.
  bool has_pieces_ = false;     // A backfill has more to do.
  bool had_moved_ = false;      // In the wave before.
};

// The tables of each chain. `tables` stand after those that they read.
std::vector<std::vector<const DerivedSpec*>> SplitIntoChains(std::span<const DerivedSpec> tables);

}  // namespace headwater
