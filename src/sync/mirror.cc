#include "sync/mirror.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "table/own_state.h"

namespace headwater {
namespace {

// How long a commit waits for the hosts that are still being checked.
constexpr Duration kMaxWaitForHosts = std::chrono::milliseconds(500);

}  // namespace

void Mirror::Load(const SourceRecord& record, const std::vector<HostSpec>& hosts) {
  try {
    LoadTable(record);
  } catch (const Error& error) {
    if (!StopsOneTable(error)) throw;
    error_ = error;
  }
  for (const HostSpec& host : hosts) unseen_hosts_.insert(host.name);
  std::erase_if(members_, [this](const auto& entry) {
    return !entry.second.released && !unseen_hosts_.contains(entry.second.host);
  });
  for (Member& member : members_ | std::views::values) {
    if (std::ranges::contains(hosts, member.host, &HostSpec::name)) {
      if (member.released) unseen_hosts_.erase(member.host);
    } else if (active()) {
      member.gone_since = Now();
      member.halt.reset();
      member.LetGo();
    }
  }
}

void Mirror::LoadTable(const SourceRecord& record) {
  unreadable_ = true;
  std::optional<iceberg::Table> table = iceberg::Table::Load(spec_.catalog);
  uuid_ = table ? table->uuid() : "";
  TableState state = table ? ReadTableState(*table) : TableState();
  unreadable_ = false;
  const TableRecord* const entry = record.Find(spec_.name, uuid_);
  for (const auto& [name, shard] : state.shards) {
    const bool recorded = entry != nullptr && entry->shards.contains(name);
    members_.emplace(name,
                     Member::Load(name, &shard, recorded ? &entry->shards.at(name) : nullptr));
  }
  if (entry != nullptr) {
    for (const auto& [name, shard] : entry->shards)
      members_.try_emplace(name, Member::Load(name, nullptr, &shard));
  }
  if (!table || !spec_.selected) return;
  if (IsPaused(*table)) {
    paused_ = true;
    paused_table_ = std::move(table);
    return;
  }

  CheckRules(*table, spec_);
  columns_ = FirstColumnsOf(*table);
  partitioning_ = PartitionTerms(table->schema(), table->spec());
  const auto names =
      columns_.fields | std::views::transform(&Field::name) | std::ranges::to<std::set>();
  for (const Shard& shard : state.shards | std::views::values) {
    for (const MappedColumn& column : shard.definition->columns.columns) {
      if (!names.contains(column.lake_name))
        throw Misfit(spec_,
                     std::format("another engine has changed its column \"{}\"", column.lake_name));
    }
  }
  live_ = state.live;
  if (state.shards.empty() && table->current() != nullptr)
    columns_taken_over_ = columns_.fields.size();
  writer_ = std::make_shared<JobWriter>(*std::move(table), std::move(state), spec_, context_);
}

void Mirror::Begin() {
  if (paused_) events_.on_decision(MirrorEvents::Weight::kNotable, spec_.name + " is paused");
  if (error_ && spec_.selected) events_.on_stop(error_->About(spec_.name));
}

std::string Mirror::TitleOf(const Member& member) const {
  return member.name == kDefaultName ? spec_.name
                                     : std::format("{}, shard {}", spec_.name, member.name);
}

void Mirror::Decide(MirrorEvents::Weight weight, const Member* member,
                    const std::string& text) const {
  events_.on_decision(weight, (member != nullptr ? TitleOf(*member) : spec_.name) + ": " + text);
}

void Mirror::Release(Member& member, ShardFollower::Progress progress, const TableCheck& check) {
  Shard& shard = *member.released;
  progress.state.in_doubt = check.in_doubt;
  progress.must_commit |= progress.state.in_doubt != shard.state.in_doubt;
  shard.state = std::move(progress.state);
  member.log_checked = member.follower->log_check().passed();
  if (check.shape != shard.definition->shape) {
    ShardDefinition reshaped = *shard.definition;
    reshaped.shape = check.shape;
    shard.definition = std::make_shared<const ShardDefinition>(std::move(reshaped));
    progress.must_commit = true;
  }
  if (progress.steps.empty() && !progress.must_commit) {
    member.unsent = true;
    if (!IsWaitingFor(member)) member.NoteIdle();
    return;
  }
  WriteJob item{.must_commit = progress.must_commit};
  item.updates.push_back({member.name, shard, std::move(progress.steps)});
  Enqueue(std::move(item), progress.since.value_or(Now()));
}

void Mirror::Enqueue(WriteJob item, Timestamp since) {
  for (const ShardUpdate& update : item.updates) {
    if (!update.shard) continue;
    Member& member = members_.at(update.name);
    member.last_item = queue_.pushed() + 1;
    member.unsent = false;
  }
  queue_.Push(std::move(item));
  const Timestamp due = std::max(NextBoundary(since, spec_.commit_interval), not_before_);
  due_at_ = std::min(due_at_.value_or(due), due);
}

bool Mirror::IsIncomplete() const {
  bool any_gone = false;
  bool any_here = false;
  for (const Member& member : members_ | std::views::values) {
    (member.gone_since ? any_gone : any_here) |= member.released.has_value();
  }
  return !unseen_hosts_.empty() || (any_gone && any_here);
}

bool Mirror::HasBecomeLive() const {
  if (live_ || has_awaited_ || !queue_.empty()) return false;
  bool any = false;
  for (const Member& member : members_ | std::views::values) {
    if (member.released && (!member.is_copied() || member.in_doubt())) return false;
    any |= member.released.has_value();
  }
  return any && !IsIncomplete();
}

bool Mirror::HasJob(bool hurry, bool more_to_come) const {
  if (writing_ || !writer_ || !active()) return false;
  // The first job opens the writer, and finds the keys that an earlier run left awaited.
  return !opened_ || HasChangesDue(hurry, more_to_come) || HasBecomeLive() ||
         (!hurry && Now() >= upkeep_at_);
}

bool Mirror::HasChangesDue(bool hurry, bool more_to_come) const {
  if (queue_.empty()) return false;
  const SyncMemory& memory = context_.memory;
  if (hurry || queue_.bytes() >= memory.job_bytes || memory.queued.full()) return true;
  const Duration wait = std::min(spec_.commit_interval / 2, kMaxWaitForHosts);
  return Now() >= *due_at_ + (more_to_come ? wait : Duration::zero());
}

std::move_only_function<WriteResult()> Mirror::StartJob(bool hurry) {
  writing_ = true;
  WriteJob job{.must_commit = opened_ && HasBecomeLive()};
  if (std::exchange(opened_, true) && HasChangesDue(hurry, /*more_to_come=*/false)) {
    job = queue_.Take(context_.memory.job_bytes);
    not_before_ = NextBoundary(Now(), spec_.commit_interval);
    if (queue_.empty()) due_at_.reset();
  }
  job_item_ = queue_.taken();
  for (Member& member : members_ | std::views::values) {
    if (member.unsent && std::max(member.first_item, member.last_item) <= job_item_ &&
        (job.must_commit || !job.updates.empty())) {
      job.updates.push_back({member.name, member.released});
      member.unsent = false;
    }
  }
  job.incomplete = IsIncomplete() ||
                   std::ranges::any_of(members_ | std::views::values, [this](const Member& member) {
                     return member.released && member.first_item > job_item_;
                   });
  return [writer = writer_, job = std::move(job)]() mutable {
    return std::exchange(writer, nullptr)->Run(std::move(job));
  };
}

void Mirror::FinishJob(WriteResult result) {
  writing_ = false;
  if (result.paused) {
    paused_ = true;
    Begin();
    Suspend();
    return;
  }
  uuid_ = std::move(result.table_uuid);
  upkeep_at_ = result.upkeep_at;
  done_item_ = job_item_;
  has_awaited_ = !result.awaited.empty();
  if (result.committed) live_ = result.committed->live;
  for (auto& [name, member] : members_) {
    if (!member.released || member.first_item > done_item_) continue;
    if (result.committed && result.committed->shards.contains(name))
      member.NoteCommitted(result.committed->shards.at(name));
    if (!IsWaitingFor(member)) member.NoteIdle();
    if (auto verdict = result.verdicts.extract(name); verdict && member.checking) {
      member.verdict = std::move(verdict.mapped());
      member.checking = false;
    }
    if (const auto voided = result.voided_copies.extract(name);
        voided && member.released->state.copy.number <= voided.mapped()) {
      Decide(MirrorEvents::Weight::kWarning, &member,
             "too many rows need reading again, so its copy starts over");
      Refresh(member);
    }
    auto awaited = result.awaited.extract(name);
    member.awaited = awaited ? std::move(awaited.mapped()) : std::vector<std::string>();
    try {
      member.RereadAwaited();
    } catch (const Error& error) {
      Stop(member, {Halt::Kind::kFailed, error});
    }
  }
}

void Mirror::Refresh(Member& member) {
  member.released->state.copy.Refresh();
  Unfollow(member);
}

void Mirror::Unfollow(Member& member) {
  member.checking = false;
  if (std::exchange(member.follower, nullptr)) events_.relink(member.host);
}

void Mirror::Fail(const Error& error) {
  writing_ = false;
  error_ = error;
  Begin();
  Suspend();
}

void Mirror::Suspend() {
  queue_.Clear();
  due_at_.reset();
  done_item_ = queue_.taken();
  writer_.reset();
  for (Member& member : members_ | std::views::values) {
    member.follower.reset();
    member.released = member.committed;
  }
}

void Mirror::Settle(const std::stop_token& stop) {
  if (writer_) writer_->Settle(stop);
}

bool Mirror::HasCaughtUp() {
  if (!active() || !writer_) return true;
  bool all = opened_ && !HasBecomeLive() && !(writing_ && !live_);
  for (Member& member : members_ | std::views::values) {
    if (!member.follower) continue;
    member.caught_up |= opened_ && upkeep_at_ != Timestamp() && member.log_checked &&
                        !member.checking && member.is_copied() && member.awaited.empty() &&
                        !member.in_doubt() &&
                        member.committed->state.epoch == member.released->state.epoch &&
                        member.committed->state.position >= member.follower->log_end();
    all &= member.caught_up;
  }
  return all;
}

bool Mirror::HasReadAll() const {
  bool any_behind = false;
  for (const Member& member : members_ | std::views::values) {
    if (!member.follower || member.caught_up) continue;
    if (!member.follower->HasReadAll()) return false;
    any_behind = true;
  }
  return any_behind;
}

bool Mirror::MayGoOn() const {
  const auto has_begun = [](const Member& member) { return member.follower || member.committed; };
  return paused_ || (active() && (spec_.is_listed() ||
                                  std::ranges::any_of(members_ | std::views::values, has_begun)));
}

bool Mirror::IsResumed() {
  if (!paused_table_ || !paused_table_->IsNewest())
    paused_table_ = iceberg::Table::Load(spec_.catalog);
  return !paused_table_ || !IsPaused(*paused_table_);
}

TableRecord Mirror::ToRecord() const {
  TableRecord record{.table_uuid = uuid_, .followed = active(), .error = error_};
  for (const auto& [name, member] : members_) record.shards[name] = member.ToRecord();
  return record;
}

std::vector<Error> Mirror::Errors() const {
  if (error_ && spec_.selected) return {error_->About(spec_.name)};
  std::vector<Error> errors;
  for (const Member& member : members_ | std::views::values) {
    if (active() && member.halt) errors.push_back(member.halt->error.About(TitleOf(member)));
  }
  return errors;
}

}  // namespace headwater
