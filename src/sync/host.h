#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/retry.h"
#include "sync/host_link.h"
#include "sync/host_reads.h"
#include "sync/mirror_set.h"
#include "sync/seat.h"
#include "sync/watermark.h"

namespace headwater {

// Follows the shards of one host: connects, enrols them, streams, and hands their changes to their
// tables once it has checked the source. Whatever changes which shards it has, or how one is read,
// it answers in one way: it connects again, and goes on from what the tables have been handed.
class Host {
 public:
  // The arguments must outlive it.
  Host(const HostSpec& spec, const SourceSpec& source, const SyncContext& context, Tasks& tasks);

  // How long a host may take to notice a table that a wildcard matches.
  static Duration SurveyInterval(Duration tick);

  // Does what is due, and never waits. It goes no further than connecting while `mirrors` is null.
  void Step(MirrorSet* mirrors);
  size_t outstanding_reads() const { return reads_ ? reads_->outstanding() : 0; }
  size_t StartReads(size_t allowed);

  void Relink() { relink_wanted_ |= phase_ == Phase::kEnrolling || phase_ == Phase::kFollowing; }

  // How far the log may be discarded, if further than it has been told. The record must say as much
  // before Acknowledge.
  std::optional<LogPosition> Releasable() const;
  void Acknowledge(const LogPosition& position);

  // Reads no more, and checks the source a last time.
  void Drain();
  void Close(bool in_order) { Drop(in_order); }

  const std::string& name() const { return spec_.name; }
  const std::optional<LogExtent>& log() const { return log_; }  // As of the last connection.
  const std::optional<Error>& error() const { return error_; }  // Since it last followed.
  bool is_connected() const { return phase_ == Phase::kGreeted; }
  bool is_enrolling() const { return phase_ == Phase::kEnrolling; }
  bool is_checking() const { return checking_; }
  bool has_given_up() const { return phase_ == Phase::kGivenUp; }

  // It has enrolled its shards and checked them, and has nothing but them left to catch up.
  bool is_settled() const;
  HostRecord ToRecord() const { return {error_, retained_bytes_}; }

  // Whether it has checked the source since the last call.
  bool TakeNews() { return std::exchange(has_news_, false); }

 private:
  enum class Phase { kDown, kConnecting, kGreeted, kEnrolling, kFollowing, kGivenUp };

  struct Checkpoint;
  struct Watched;
  struct Sighting;

  void Connect();
  void Enrol();
  void Follow(std::vector<Enrolment> enrolments);
  void Deliver(Delivery delivery);
  void Reach(const LogPosition& reached, Timestamp committed_at);
  void CheckLog(Seat& seat, const std::function<void(LogCheck&)>& step);
  bool CheckIsDue() const;
  void Check();
  std::vector<Watched> Watch() const;
  void FinishCheck(std::vector<Checkpoint> checkpoints, const Sighting& sighting);
  void Judge(Checkpoint checkpoint, const Observation& seen);
  void LetGoOfLaggards(const LogPosition& flushed);
  void Drop(bool in_order);
  void Fail(const Error& error);

  const HostSpec& spec_;
  const SourceSpec& source_;
  const SyncContext& context_;
  HostLink link_;
  MirrorSet* mirrors_ = nullptr;

  Phase phase_ = Phase::kDown;
  RetryPolicy retry_;
  Timestamp connect_at_;
  std::optional<Error> error_;
  std::optional<LogExtent> log_;
  std::optional<int64_t> retained_bytes_;
  bool draining_ = false;
  bool has_news_ = false;

  // Of the connection.
  std::vector<TableName> listed_;
  std::vector<std::pair<Mirror*, Member*>> members_;  // Followed or not.
  Seats seats_;
  std::optional<HostReads> reads_;
  Watermark watermark_;
  std::shared_ptr<const ReadView> view_;
  LogPosition reached_{};
  LogPosition acknowledged_{};
  Timestamp checked_at_;
  Timestamp surveyed_at_;
  bool streams_ = false;
  bool inside_transaction_ = false;
  bool checking_ = false;
  bool last_check_due_ = false;
  bool relink_wanted_ = false;
  bool listing_changed_ = false;
};

}  // namespace headwater
