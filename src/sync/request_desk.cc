#include "sync/request_desk.h"

#include <algorithm>
#include <format>
#include <ranges>

namespace headwater {
namespace {

using Kind = Request::Kind;

// It vouches that no change is missing, which its maker can only know of the present.
constexpr Duration kReattachHolds = std::chrono::minutes(10);

void CheckServes(const Mirror* mirror, const Request& request) {
  const auto refuse = [&](const char* cause, const std::string& remedy) {
    throw Error(ErrorKind::kInput, std::format("{}: {}", request.table, cause), remedy);
  };
  if (mirror == nullptr || !mirror->spec().selected) {
    refuse("the process that follows its source does not follow it",
           "Restart that with this config and no --select, or stop it.");
  }
  if (mirror->error()) throw mirror->error()->About(request.table);
  if (mirror->paused()) refuse("it is paused", "Let it go on with `headwater resume`.");
}

}  // namespace

void RequestDesk::Poll() {
  const std::vector<std::string> ids = box_.List();
  for (const std::string& id : open_ | std::views::keys | std::ranges::to<std::vector>()) {
    if (!std::ranges::contains(ids, id)) Forget(id);
  }
  for (const std::string& id : ids) {
    if (open_.contains(id)) continue;
    try {
      const std::optional<Request> request = box_.Get(id);
      if (request && request->kind == Kind::kReattach && Now() > request->made_at + kReattachHolds)
        throw Error(ErrorKind::kInput, "nobody took up the request in time", "Run it again.");
      // A run that soon ends leaves other tables' requests to the next.
      const Mirror* const named = request ? mirrors_.Find(request->table) : nullptr;
      if (request && !(once_ && named != nullptr && !named->spec().selected))
        open_[id].request = *request;
    } catch (const Error& error) {
      if (!StopsOneTable(error)) throw;
      box_.Reply(id, {.error = error});
    }
  }
}

void RequestDesk::Step() {
  std::set<std::string> busy_tables;
  for (auto next = open_.begin(); next != open_.end();) {
    const auto entry = next++;
    auto& [id, open] = *entry;
    const bool checks = open.request.kind == Kind::kVerify || open.request.kind == Kind::kRepair;
    if (checks && !busy_tables.insert(open.request.table).second) continue;
    try {
      if (!Advance(id, open)) continue;
    } catch (const Error& error) {
      open.answer.error = error;
    }
    if (open.request.kind == Kind::kApprove) {
      box_.Withdraw(id);
    } else {
      box_.Reply(id, open.answer);
    }
    Forget(std::string(id));
  }
}

void RequestDesk::Forget(const std::string& id) {
  for (Mirror& mirror : mirrors_.all()) {
    for (Member& member : mirror.members() | std::views::values) {
      if (member.wish && member.wish->request == id) member.wish.reset();
    }
  }
  open_.erase(id);
}

bool RequestDesk::Advance(const std::string& id, Open& open) {
  const Request& request = open.request;
  // Until a host has listed its tables, there may be shards that nobody knows of.
  const std::string only_host = request.shard.substr(0, request.shard.find('/'));
  const bool of_one_host = std::ranges::contains(hosts_, only_host, &Host::name);
  const bool all_known = std::ranges::all_of(hosts_, [&](const Host& host) {
    return host.is_settled() || host.error() || (of_one_host && host.name() != only_host);
  });
  const Mirror* const named = mirrors_.Find(request.table);
  if (!request.table.empty() && (named != nullptr || all_known)) CheckServes(named, request);

  bool done = all_known;
  bool any = false;
  for (Mirror& mirror : mirrors_.all()) {
    if (request.table.empty() ? !mirror.active() : &mirror != named) continue;
    for (auto& [name, member] : mirror.members()) {
      if (member.gone_since ||
          !(request.shard.empty() || request.shard == name || request.shard == member.host)) {
        continue;
      }
      any = true;
      if (open.done.contains({&mirror, name})) continue;
      if (const Host& host = HostOf(member); host.has_given_up()) throw Error(*host.error());
      if (request.kind == Kind::kVerify || request.kind == Kind::kRepair
              ? Check(open, mirror, member)
              : Wish(id, open, mirror, member)) {
        open.done.emplace(&mirror, name);
      } else {
        done = false;
      }
    }
  }
  if (done && !any) {
    throw Error(
        ErrorKind::kConfig,
        std::format("{} has no shard{}{}", request.table.empty() ? "the source" : request.table,
                    request.shard.empty() ? "" : " ", request.shard),
        "`headwater status --json` lists the shards.");
  }
  return done;
}

bool RequestDesk::Wish(const std::string& id, Open& open, Mirror& mirror, Member& member) {
  using WishKind = Member::Wish::Kind;
  const Kind kind = open.request.kind;
  const bool taken_up = member.released && member.released->definition->request == id;
  if (!taken_up && !open.asked.contains({&mirror, member.name})) {
    if (kind == Kind::kApprove && !member.halted_as(Halt::Kind::kUnapproved)) return true;
    if (kind == Kind::kReattach && (member.follower || !member.released)) return true;
    // An enrolment that is under way was prepared without it.
    if (member.wish || HostOf(member).is_enrolling()) return false;
    open.asked.emplace(&mirror, member.name);
    member.wish = {kind == Kind::kResync     ? WishKind::kResync
                   : kind == Kind::kReattach ? WishKind::kReattach
                                             : WishKind::kApprove,
                   id};
    HostOf(member).Relink();
  }
  if (kind == Kind::kReattach && HostOf(member).error()) throw Error(*HostOf(member).error());
  if (kind != Kind::kApprove) CheckNotHalted(open, mirror, member);
  if (member.wish) return false;
  if (kind == Kind::kApprove) return member.halt || !mirror.IsWaitingFor(member);
  if (!member.follower || !member.committed ||
      member.committed->state.epoch != member.released->state.epoch ||
      (kind == Kind::kResync && !(member.is_copied() && member.awaited.empty()))) {
    return false;
  }
  ++open.answer.shards;
  return true;
}

bool RequestDesk::Check(Open& open, Mirror& mirror, Member& member) {
  CheckNotHalted(open, mirror, member);
  if (const Host& host = HostOf(member); host.error()) throw Error(*host.error());
  const ShardId id{&mirror, member.name};
  if (member.verdict && open.asked.contains(id)) {
    open.answer.verdict.Add(*std::exchange(member.verdict, std::nullopt));
    ++open.answer.shards;
    return true;
  }
  if (member.follower && !member.checking && member.is_copied() && member.follower->plan().done()) {
    member.verdict.reset();
    member.checking = true;
    member.caught_up = false;
    member.follower->StartCheck(open.request.kind == Kind::kRepair ? Reading::kRepair
                                                                   : Reading::kVerify);
    open.asked.insert(id);
  }
  return false;
}

// The user may have just mended the cause, so each host that bears on it first looks again.
void RequestDesk::CheckNotHalted(Open& open, const Mirror& mirror, const Member& member) {
  if (!member.halt || !HostOf(member).is_settled()) return;
  bool all_have_looked = true;
  for (Host& host : hosts_) {
    if (!member.waits_for_source() || (!member.wanted && host.name() != member.host)) continue;
    if (open.refreshed.insert(&host).second) host.Relink();
    all_have_looked &= host.is_settled() || host.error();
  }
  if (all_have_looked) throw member.halt->error.About(mirror.TitleOf(member));
}

Host& RequestDesk::HostOf(const Member& member) {
  return *std::ranges::find(hosts_, member.host, &Host::name);
}

}  // namespace headwater
