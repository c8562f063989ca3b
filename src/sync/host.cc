#include "sync/host.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>
#include <utility>

namespace headwater {
namespace {

using std::chrono::milliseconds;

constexpr int64_t kMaxDeliveryBytes = 4 * kMiB;
constexpr int64_t kMinDeliveryBytes = 128 * kKiB;

// The more hosts, the longer each gathers: a delivery has a cost of its own.
constexpr Duration kReadWaitPerHost = milliseconds(2);
constexpr Duration kMinReadWait = milliseconds(25);

// A shard that has no changes is checked this much less often for each shard of its host.
constexpr Duration kIdleCheckPerShard = milliseconds(4);

// What waits for a check takes memory that the other hosts need.
constexpr Duration kCheckLimit = std::chrono::seconds(30);

struct Enrolled {
  std::vector<Enrolment> enrolments;
  std::optional<LogExtent> log;
};

void Forget(Source& source, const TableName& table) {
  try {
    source.Forget(table);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    spdlog::warn("{} stays published: {}", table.ToString(), error.what());
  }
}

}  // namespace

// What a shard had made when a check began. Only that check can vouch for it.
struct Host::Checkpoint {
  TableHandle handle{};
  std::optional<ShardFollower::Progress> progress;  // Nothing if it had faulted.
};

// A shard that is halted for as long as its columns are these, or are refused.
struct Host::Watched {
  const TableSpec* spec = nullptr;
  TableName table;
  std::optional<ColumnMap> columns;
};

struct Host::Sighting {
  Observation observation;
  std::optional<std::vector<TableName>> listed;
  bool watched_changed = false;
};

Host::Host(const HostSpec& spec, const SourceSpec& source, const SyncContext& context, Tasks& tasks)
    : spec_(spec),
      source_(source),
      context_(context),
      link_(spec, source.copy_workers, tasks, std::bind_front(&Host::Fail, this)),
      retry_(context.once ? kPatienceOfOnce : Duration::max()) {}

Duration Host::SurveyInterval(Duration tick) { return 5 * tick; }

void Host::Step(MirrorSet* mirrors) {
  mirrors_ = mirrors;
  if (checking_ && Now() > checked_at_ + kCheckLimit) {
    Fail({ErrorKind::kTransient, "the server has not answered for " + FormatDuration(kCheckLimit),
          "Check the server and the network."});
  }
  // New tables can wait for what would have to start over.
  relink_wanted_ |= listing_changed_ && !inside_transaction_ &&
                    std::ranges::none_of(members_ | std::views::values, &Member::checking);
  if (relink_wanted_ && phase_ == Phase::kFollowing) Drop(/*in_order=*/true);
  if (phase_ == Phase::kDown && Now() >= connect_at_) Connect();
  if (phase_ == Phase::kGreeted && mirrors != nullptr) Enrol();
  if (phase_ == Phase::kFollowing && !checking_ && CheckIsDue()) Check();
}

void Host::Connect() {
  phase_ = Phase::kConnecting;
  link_.Ask(
      [lists = source_.lists_tables()](Source& source) {
        // This fails while another process is streaming, before we read what it could change.
        LogExtent log = source.OpenLog(/*create=*/false);
        return std::pair(std::move(log), lists ? source.ListTables() : std::vector<TableName>());
      },
      [this](std::pair<LogExtent, std::vector<TableName>> greeting) {
        std::tie(log_, listed_) = std::move(greeting);
        phase_ = Phase::kGreeted;
      });
}

void Host::Enrol() {
  if (log_->start && log_->is_kept_for_us() && mirrors_->record().tables.empty()) {
    spdlog::warn(
        "{}: {} exists, and this warehouse has not read it before. If another warehouse follows "
        "it, that one will stop with a gap: give each its own slot.",
        source_.name, log_->name);
  }
  Enrolled asked{mirrors_->Enrol(name(), listed_, *log_)};
  phase_ = Phase::kEnrolling;
  link_.Ask(
      [asked = std::move(asked),
       forgotten = mirrors_->TakeForgotten(name())](Source& source) mutable {
        for (const TableName& table : forgotten) Forget(source, table);
        for (Enrolment& enrolment : asked.enrolments) enrolment.Run(source, /*preview=*/false);
        // A new table starts where the log ends once it is published.
        if (std::ranges::any_of(asked.enrolments, &Enrolment::needs_new_position))
          asked.log = source.OpenLog(/*create=*/true);
        return std::move(asked);
      },
      [this](Enrolled enrolled) {
        if (enrolled.log) log_ = std::move(enrolled.log);
        if (!draining_) Follow(std::move(enrolled.enrolments));
      });
}

void Host::Follow(std::vector<Enrolment> enrolments) {
  std::erase_if(enrolments, [this](const Enrolment& enrolment) {
    return !mirrors_->Of(enrolment).Admit(enrolment, *log_);
  });
  mirrors_->HostSeen(name());
  for (Mirror& mirror : mirrors_->all()) {
    for (Member& member : mirror.members() | std::views::values) {
      if (member.host != name() || member.gone_since) continue;
      member.log_checked = false;
      members_.emplace_back(&mirror, &member);
      streams_ |= log_->start && member.IsOf(*log_);
    }
  }

  LogPosition start = log_->end;
  std::map<TableHandle, LogPosition> positions;
  for (const Enrolment& enrolment : enrolments) {
    Mirror& mirror = mirrors_->Of(enrolment);
    Member& member = mirror.members().at(enrolment.shard);
    seats_.emplace(enrolment.followed.handle, Seat{mirror, member});
    positions[enrolment.followed.handle] = member.released->state.position;
    start = std::min(start, member.released->state.witness.position);
  }
  start = std::max(start, log_->start.value_or(start));
  for (Enrolment& enrolment : enrolments) {
    Seat& seat = seats_.at(enrolment.followed.handle);
    const ShardState& state = seat.member.released->state;
    seat.member.follower = std::make_unique<ShardFollower>(
        ShardFollower::Setup{seat.mirror.TitleOf(seat.member),
                             enrolment.followed.description.schema.key, std::move(enrolment.shaper),
                             state, log_->is_kept_for_us() ? start : state.position, log_->end,
                             enrolment.spec->keeps_changes, enrolment.spec->writer.cache_dir},
        context_.memory);
    seat.With([&](ShardFollower&) { seat.member.RereadAwaited(); });
  }

  phase_ = Phase::kFollowing;
  surveyed_at_ = Now();
  reads_.emplace(source_, context_.memory, link_, seats_);
  if (!streams_) return;
  const auto hosts = std::ssize(source_.hosts);
  const int64_t delivery_bytes =
      std::clamp(context_.memory.decoding_bytes / hosts, kMinDeliveryBytes, kMaxDeliveryBytes);
  link_.Stream([=](Source& source) { return source.Stream(start, positions, delivery_bytes); },
               context_.memory.queued,
               std::max(std::min(hosts * kReadWaitPerHost, source_.tick / 4), kMinReadWait),
               std::bind_front(&Host::Deliver, this));
}

void Host::Deliver(Delivery delivery) {
  if (draining_) return;
  for (TableChanges& changes : delivery.tables) {
    Seat& seat = seats_.at(changes.table);
    CheckLog(seat, [&](LogCheck& check) {
      for (const TransactionMark& mark : changes.transactions) check.See(mark);
    });
    if (changes.reshaping && !seat.faulted()) seat.reshaping = changes.reshaping;
    seat.With([&](ShardFollower& follower) {
      follower.Append(std::move(changes), /*is_piece=*/!delivery.reached);
    });
  }
  inside_transaction_ = !delivery.reached;
  if (delivery.reached) Reach(*delivery.reached, delivery.committed_at);
}

void Host::Reach(const LogPosition& reached, Timestamp committed_at) {
  reached_ = reached;
  const Timestamp watermark = watermark_.Reach(reached, committed_at);
  for (Seat& seat : seats_ | std::views::values) {
    CheckLog(seat, [&](LogCheck& check) { check.Reach(reached); });
    seat.With([&](ShardFollower& follower) { follower.Reach(reached, watermark); });
  }
}

void Host::CheckLog(Seat& seat, const std::function<void(LogCheck&)>& step) {
  if (seat.follower() == nullptr || seat.follower()->log_check().passed()) return;
  try {
    step(seat.follower()->log_check());
  } catch (const Error& gap) {
    seat.mirror.Stop(seat.member, {Halt::Kind::kLost, gap});
  }
}

size_t Host::StartReads(size_t allowed) { return view_ ? reads_->Start(allowed, view_) : 0; }

bool Host::CheckIsDue() const {
  const Timestamp now = Now();
  if (now >= NextBoundary(checked_at_, source_.tick)) return true;
  int64_t bytes = 0;
  for (const Seat& seat : seats_ | std::views::values) {
    const Member& member = seat.member;
    if (!member.follower) continue;
    if (seat.faulted()) return true;
    const ShardFollower::Progress& progress = member.follower->progress();
    bytes += progress.bytes;
    if (progress.since && now >= NextBoundary(*progress.since, seat.mirror.spec().commit_interval))
      return true;
    if (context_.once && !member.caught_up && member.follower->HasReadAll() &&
        (progress.since || member.released->state.position < member.follower->log_end() ||
         !member.log_checked)) {
      return true;
    }
  }
  return bytes >= context_.memory.job_bytes || (bytes > 0 && context_.memory.queued.full());
}

// The source is checked after changes have been read and before they are committed.
void Host::Check() {
  checking_ = true;
  checked_at_ = Now();
  std::vector<Checkpoint> checkpoints;
  std::vector<TableHandle> handles;
  for (auto& [handle, seat] : seats_) {
    if (!seat.member.follower) continue;
    const bool is_idle = !seat.faulted() && !seat.follower()->progress().since &&
                         !seat.member.in_doubt() && (seat.member.caught_up || !context_.once);
    if (is_idle && checked_at_ < seat.checked_at + std::ssize(seats_) * kIdleCheckPerShard)
      continue;
    seat.checked_at = checked_at_;
    handles.push_back(handle);
    checkpoints.emplace_back(handle);
    if (!seat.faulted()) checkpoints.back().progress = seat.follower()->TakeProgress();
  }
  const bool surveys = !context_.once && checked_at_ >= surveyed_at_ + SurveyInterval(source_.tick);
  if (surveys) surveyed_at_ = checked_at_;
  link_.Ask(
      [handles = std::move(handles), lists = surveys && source_.lists_tables(),
       watched = surveys ? Watch() : std::vector<Watched>()](Source& source) {
        Sighting sighting{source.Observe(handles)};
        if (lists) sighting.listed = source.ListTables();
        sighting.watched_changed = std::ranges::any_of(watched, [&](const Watched& shard) {
          return Probe(*shard.spec, shard.table, source) != shard.columns;
        });
        return sighting;
      },
      [this, checkpoints = std::move(checkpoints)](const Sighting& sighting) mutable {
        FinishCheck(std::move(checkpoints), sighting);
      });
}

std::vector<Host::Watched> Host::Watch() const {
  std::vector<Watched> watched;
  for (const auto& [mirror, member] : members_) {
    if (mirror->active() && member->waits_for_source())
      watched.push_back({&mirror->spec(), member->table, member->wanted});
  }
  return watched;
}

void Host::FinishCheck(std::vector<Checkpoint> checkpoints, const Sighting& sighting) {
  const Observation& seen = sighting.observation;
  checking_ = false;
  has_news_ = true;
  view_ = seen.view;
  if (log_->start && log_->is_kept_for_us()) retained_bytes_ = seen.retained_bytes;
  // A stream that fails as soon as it is opened must not look like headway.
  if (!streams_ || reached_ != LogPosition{}) {
    if (std::exchange(error_, std::nullopt)) spdlog::info("{}: {} is back", source_.name, name());
    retry_.NoteHeadway();
  }
  for (Checkpoint& checkpoint : checkpoints) Judge(std::move(checkpoint), seen);
  watermark_.Observe(seen.flushed, seen.time);
  if (!inside_transaction_) Reach(reached_, {});
  LetGoOfLaggards(seen.flushed);
  if (std::exchange(last_check_due_, false)) Check();

  relink_wanted_ |= sighting.watched_changed;
  if (!sighting.listed) return;
  const std::set before(listed_.begin(), listed_.end());
  const std::set now(sighting.listed->begin(), sighting.listed->end());
  std::vector<TableName> changed;
  std::ranges::set_symmetric_difference(before, now, std::back_inserter(changed));
  listing_changed_ |=
      std::ranges::any_of(changed, std::bind_front(&MirrorSet::IsListedFor, mirrors_));
  listed_ = *sighting.listed;
}

void Host::Judge(Checkpoint checkpoint, const Observation& seen) {
  Seat& seat = seats_.at(checkpoint.handle);
  Member& member = seat.member;
  if (!member.follower) return;
  const TableCheck& check = seen.tables.at(checkpoint.handle);
  if (check.reshaping) {
    seat.reshaping = check.reshaping;
  } else if (checkpoint.progress) {
    ShardState& state = checkpoint.progress->state;
    if (state.position >= seen.flushed) state.watermark = std::max(state.watermark, seen.time);
    seat.mirror.Release(member, *std::move(checkpoint.progress), check);
    member.follower->ForgetSeenBy(*view_);
    return;
  }
  if (seat.reshaping) {
    member.reshaping = seat.reshaping;
    member.follower.reset();
    relink_wanted_ = true;
  } else {
    seat.mirror.Stop(member, {Halt::Kind::kFailed, *seat.error});
  }
}

void Host::LetGoOfLaggards(const LogPosition& flushed) {
  if (relink_wanted_ || !log_->is_kept_for_us()) return;
  for (const auto& [mirror, member] : members_) {
    if (member->follower || !mirror->spec().selected || !member->Hold(*log_) ||
        flushed.offset() <= member->needs.offset() + source_.max_retained_log) {
      continue;
    }
    member->LetGo();
    spdlog::warn(
        "{}: it is more than max_retained_log ({}) behind, so the log is no longer kept "
        "for it. It will be copied again when it goes on.",
        mirror->TitleOf(*member), FormatBytes(source_.max_retained_log));
  }
}

std::optional<LogPosition> Host::Releasable() const {
  if (link_.pump() == nullptr || mirrors_->KeepsLogForUnreadable(name())) return std::nullopt;
  LogPosition position = reached_;
  for (const Member* member : members_ | std::views::values)
    position = std::min(position, member->Hold(*log_).value_or(position));
  return position > std::max(acknowledged_, *log_->start) ? std::optional(position) : std::nullopt;
}

void Host::Acknowledge(const LogPosition& position) {
  link_.pump()->Acknowledge(position);
  acknowledged_ = position;
}

bool Host::is_settled() const {
  if (phase_ != Phase::kFollowing || relink_wanted_ || listing_changed_ || !view_)
    return has_given_up();
  if (std::ranges::any_of(seats_ | std::views::values, [](const Seat& seat) {
        return seat.member.follower && seat.faulted();
      })) {
    return false;
  }
  // The log that shards have let go of is discarded only once the stream has passed it.
  const bool any_let_go = std::ranges::any_of(members_ | std::views::values, &Member::has_let_go);
  return !streams_ || (link_.pump() != nullptr && (!any_let_go || reached_ >= log_->end));
}

void Host::Drain() {
  draining_ = true;
  if (phase_ != Phase::kFollowing) return;
  if (link_.pump() != nullptr) link_.pump()->StopReading();
  last_check_due_ = checking_;
  if (!checking_) Check();
}

void Host::Drop(bool in_order) {
  link_.Drop(in_order);
  for (const Seat& seat : seats_ | std::views::values) seat.member.follower.reset();
  phase_ = Phase::kDown;
  reads_.reset();
  seats_.clear();
  members_.clear();
  watermark_ = {};
  view_.reset();
  reached_ = acknowledged_ = {};
  checked_at_ = {};
  streams_ = inside_transaction_ = checking_ = relink_wanted_ = listing_changed_ = false;
}

void Host::Fail(const Error& error) {
  Drop(/*in_order=*/false);
  has_news_ = true;
  error_ = name() == kDefaultName ? error : error.About("shard " + name());
  // While other hosts keep the process going, even a wrong password may be put right.
  const std::optional<Duration> pause = MayPass(error) || !context_.once
                                            ? retry_.AfterFailure(std::chrono::steady_clock::now())
                                            : std::nullopt;
  if (pause) {
    connect_at_ = Now() + *pause;
  } else {
    phase_ = Phase::kGivenUp;
  }
  if (source_.hosts.size() == 1) return;  // Its failure is the source's, and is logged as that.
  const std::string text = error_->About(source_.name).Describe();
  if (pause) {
    spdlog::warn("{}\n       Trying again in {}.", text, FormatDuration(*pause));
  } else {
    spdlog::error("{}", text);
  }
}

}  // namespace headwater
