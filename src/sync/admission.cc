// The part of Mirror that decides which shards it takes, and what becomes of its columns.
#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "sync/log_check.h"
#include "sync/mirror.h"

namespace headwater {
namespace {

using Wish = Member::Wish;
using enum MirrorEvents::Weight;

std::string Join(const std::vector<std::string>& texts) {
  return texts | std::views::join_with(std::string_view("; ")) | std::ranges::to<std::string>();
}

std::string ShardName(const TableSpec& spec, const std::string& host, const TableName& table) {
  if (!spec.sharded) return kDefaultName;
  return (host == kDefaultName ? "" : host + "/") + table.ToString();
}

bool Wishes(const Member& member, Wish::Kind kind) {
  return member.wish && member.wish->kind == kind;
}

// Why the shard cannot go on from this log, if it cannot.
std::optional<Halt> FindGap(const Member& member, const LogExtent& log) {
  if (member.halted_as(Halt::Kind::kLost)) return member.halt;
  if (!member.IsOf(log)) {
    return Halt{Halt::Kind::kFailed,
                {ErrorKind::kInput,
                 "a gap in the log: the url leads to another database than the one that this table "
                 "was copied from"}};
  }
  try {
    CheckNoGap(log, member.released->state.position);
    return std::nullopt;
  } catch (const Error& gap) {
    // A slot that is merely missing may be back, if the url led to the wrong server by mistake.
    // A log that is not kept for us shows its gap anew each time.
    return Halt{log.start && log.is_kept_for_us() ? Halt::Kind::kLost : Halt::Kind::kFailed, gap};
  }
}

// The config fits the shard's own columns, so what it finds amiss here is due to other shards.
iceberg::Definition LayOutShared(const TableSpec& spec, const Schema& columns) {
  try {
    return LayOut(spec, columns);
  } catch (const Error& error) {
    if (!spec.sharded) throw;
    throw ShardsDisagree(std::format("their columns, so that {}", error.what()));
  }
}

}  // namespace

void Mirror::Enrol(const std::string& host, std::span<const TableName> listed, const LogExtent& log,
                   std::vector<Enrolment>& enrolments) {
  if (!active()) return;
  std::map<std::string, TableName> wanted;
  for (const TableName& table : spec_.is_listed() ? listed : std::span(&spec_.from.exact(), 1)) {
    if (spec_.from.Matches(table)) wanted[ShardName(spec_, host, table)] = table;
  }
  std::erase_if(members_, [&](const auto& entry) {
    return entry.second.host == host && !entry.second.released && !wanted.contains(entry.first);
  });
  for (auto& [name, member] : members_) {
    if (member.host != host || wanted.contains(name) || member.gone_since) continue;
    // Another database says nothing of what the shard's own still has.
    if (member.IsOf(log) || member.has_let_go() || Wishes(member, Wish::Kind::kResync)) {
      MarkGone(member);
    } else {
      Stop(member, FindGap(member, log).value());
    }
  }
  for (auto& [name, table] : wanted) {
    Member& member = members_.try_emplace(name, name).first->second;
    member.host = host;
    member.table = std::move(table);
    member.gone_since.reset();
    if (auto enrolment = Prepare(member, log)) enrolments.push_back(*std::move(enrolment));
  }
}

void Mirror::MarkGone(Member& member) {
  if (!spec_.sharded && member.name == kDefaultName)
    Decide(kWarning, &member, member.table.ToString() + " is gone, so it is no longer followed");
  member.gone_since = Now();
  member.halt.reset();
  member.wish.reset();
  member.LetGo();
  WakeDisagreeing();
}

std::optional<Enrolment> Mirror::Prepare(Member& member, const LogExtent& log) {
  Enrolment enrolment{.spec = &spec_, .shard = member.name, .table = member.table};
  if (!member.released) {
    // Nobody can have had the rows of a shard that is found later.
    const auto is_earlier = [&](const auto& other) {
      return other.second.host == member.host && other.second.released;
    };
    if (spec_.start_at.contains(member.host) && std::ranges::none_of(members_, is_earlier))
      enrolment.history.start_at = spec_.start_at.at(member.host);
    return enrolment;
  }
  const std::optional<Halt> gap = FindGap(member, log);
  const bool resyncs = Wishes(member, Wish::Kind::kResync);
  enrolment.may_start_afresh = resyncs;
  enrolment.history.afresh =
      member.has_let_go() || !member.why_afresh().empty() || (resyncs && (gap || member.halt));
  enrolment.adopts_log = gap && !member.has_let_go() && Wishes(member, Wish::Kind::kReattach);
  if (gap && !enrolment.history.afresh && !enrolment.adopts_log) {
    Stop(member, *gap);
    return std::nullopt;
  }
  if (member.IsOf(log) && !enrolment.adopts_log) {
    enrolment.history.shape = member.released->definition->shape;
    enrolment.history.position = member.released->state.position;
    enrolment.history.reshaped = member.reshaping.has_value();
  }
  return enrolment;
}

void Mirror::Stop(Member& member, Halt halt) {
  if (halt.error.remedy().empty() && halt.error.kind() == ErrorKind::kInput) {
    const bool is_gap = std::string_view(halt.error.what()).starts_with("a gap in the log");
    halt.error = {ErrorKind::kInput, halt.error.what(),
                  std::format("To read it again, run: headwater resync {}{}{}", spec_.name,
                              member.host == kDefaultName ? "" : " --shard " + member.host,
                              is_gap ? "\nIf it had caught up with all writes stopped, as for an "
                                       "upgrade, `headwater reattach` goes on with no copy."
                                     : "")};
  }
  member.follower.reset();
  // A disagreement may end as soon as the other hosts have looked.
  if (halt.kind != Halt::Kind::kDisagrees || !Wishes(member, Wish::Kind::kResync))
    member.wish.reset();
  if (!member.committed && !IsWaitingFor(member)) member.LetGo();
  if (std::exchange(member.logged, halt.error.what()) != halt.error.what())
    events_.on_stop(halt.error.About(TitleOf(member)));
  member.halt = std::move(halt);
}

bool Mirror::Admit(const Enrolment& enrolment, const LogExtent& log) {
  if (!active()) return false;
  Member& member = members_.at(enrolment.shard);
  member.wanted.reset();
  if (Wishes(member, Wish::Kind::kApprove) && member.halt)
    member.approved = member.halt->error.what();
  if (enrolment.refusal) {
    Stop(member, *enrolment.refusal);
    return false;
  }
  const std::vector<std::string>& causes = enrolment.followed.change.causes;
  if (spec_.needs_approval && !causes.empty() && !IsApproved(member, Join(causes))) return false;
  auto kind = Halt::Kind::kFailed;
  try {
    if (!enrolment.needs_new_position()) CheckNoGap(log, member.released->state.position);
    kind = Halt::Kind::kDisagrees;
    const ColumnFit fit = Fit(member, enrolment.columns, enrolment.followed.same_table);
    iceberg::Definition layout = LayOutShared(spec_, fit.lake.columns);
    kind = Halt::Kind::kFailed;
    if (columns_taken_over_ > 0 &&
        std::ranges::none_of(members_, [](auto& each) { return each.second.released.has_value(); }))
      CheckKeepsColumns(fit);
    if (spec_.rules.marks_deletes && fit.all_need_copies && !spec_.needs_approval &&
        !IsApproved(member,
                    "its key or a column's type changed, and the deleted rows that it keeps would "
                    "lose that column's values, or be removed if it is in the key")) {
      return false;
    }
    std::vector<PartitionTerm> terms = partitioning_;
    for (PartitionTerm& term : terms) {
      if (fit.renames.contains(term.column)) term.column = fit.renames.at(term.column);
    }
    if (writer_ && terms != PartitionTerms(layout.schema, layout.spec))
      throw Misfit(spec_, "it has another partition_by");
    partitioning_ = PartitionTerms(layout.schema, layout.spec);
    if (!writer_) {
      Decide(kRoutine, nullptr, "create the table");
      writer_ = std::make_shared<JobWriter>(std::move(layout), TableState(), spec_, context_);
    }
    Accept(member, enrolment, fit, log);
    return true;
  } catch (const Error& error) {
    if (kind == Halt::Kind::kDisagrees) member.wanted = enrolment.columns;
    Stop(member, {kind, error});
    return false;
  }
}

void Mirror::CheckKeepsColumns(const ColumnFit& fit) const {
  for (const Field& field : columns_.fields) {
    if (std::ranges::contains(fit.lake.former_names, field.name)) continue;
    const std::optional<int> namesake = fit.lake.columns.Find(field.name);
    throw Misfit(
        spec_, namesake
                   ? std::format(R"(its column "{}" has the type {}, and {} gives {})", field.name,
                                 field.type.ToString(), spec_.from.ToString(),
                                 fit.lake.columns.fields[*namesake].type.ToString())
                   : std::format(R"({} has no column "{}")", spec_.from.ToString(), field.name));
  }
}

// Whether the rows that a new shard may have in the table need no copy to be right.
bool Mirror::CanGoOnFromRows(const Member& member, const FollowedTable& followed,
                             const ColumnFit& fit) const {
  if (!followed.start) return spec_.start_at.empty() && columns_taken_over_ == 0;
  if (columns_taken_over_ > 0 && spec_.withholds) {
    Decide(kWarning, &member,
           "the rows that it has did not pass its where and mask, so it is copied. They stay in "
           "its history until `headwater erase`");
    return false;
  }
  if (columns_.fields.empty()) {
    Decide(kWarning, &member,
           "it has no rows yet, so it will hold only those that change after start_at");
  }
  return columns_taken_over_ == 0 || fit.lake.columns.fields.size() <= columns_taken_over_;
}

// If not, it stops the shard.
bool Mirror::IsApproved(Member& member, const std::string& change) {
  const std::string message = "a schema change awaits approval: " + change;
  if (member.approved == message || Wishes(member, Wish::Kind::kResync)) return true;
  Stop(member, {Halt::Kind::kUnapproved,
                {ErrorKind::kInput, message, "To follow it, run: headwater resume " + spec_.name}});
  return false;
}

ColumnFit Mirror::Fit(const Member& member, ColumnMap wanted, bool same_ids) const {
  std::vector<Peer> peers;
  for (const Member& other : members_ | std::views::values) {
    if (&other == &member || !other.released || other.gone_since) continue;
    peers.push_back({other.name, &other.released->definition->columns,
                     other.wanted ? &*other.wanted : nullptr});
  }
  return FitColumns(columns_,
                    {.shard = member.name,
                     .wanted = std::move(wanted),
                     .before = member.released ? &member.released->definition->columns : nullptr,
                     .same_ids = same_ids,
                     .peers = peers,
                     .keeps_columns = spec_.keeps_changes});
}

void Mirror::Accept(Member& member, const Enrolment& enrolment, const ColumnFit& fit,
                    const LogExtent& log) {
  const FollowedTable& followed = enrolment.followed;
  const std::shared_ptr<const ShardDefinition> before =
      member.released ? member.released->definition : nullptr;
  ShardDefinition definition{member.host,
                             member.table,
                             log.identity,
                             followed.shape,
                             enrolment.shaper->Fingerprint(),
                             fit.map,
                             before ? before->request : ""};
  const bool resyncs = Wishes(member, Wish::Kind::kResync);
  if (resyncs) definition.request = member.wish->request;
  for (const std::string& cause : followed.change.causes) Decide(kNotable, &member, cause);
  if (!member.why_afresh().empty()) Decide(kNotable, &member, member.why_afresh());

  bool copies_again = fit.needs_copy || fit.all_need_copies;
  if (!before) {
    // Without `_shard`, whatever rows the table has are taken to be its own.
    copies_again |= !spec_.sharded && members_.size() > 1;
    copies_again |= !CanGoOnFromRows(member, followed, fit);
    member.released.emplace();
    member.first_item = queue_.pushed();
    for (const std::string& notice : followed.description.notices)
      Decide(kWarning, &member, notice);
    if (followed.start) member.released->state.copy.Start({});
    Decide(kRoutine, &member,
           followed.start && !copies_again ? "begin at " + ToString(*followed.start)
                                           : "copy " + member.table.ToString());
  } else if (before->selection != definition.selection) {
    copies_again = true;
    Decide(kWarning, &member,
           "its where, mask or columns have changed. What the table has stored stays in its "
           "history until `headwater erase`");
  } else if (enrolment.adopts_log) {
    copies_again |= !member.released->state.copy.done();
  } else {
    copies_again |= resyncs || followed.change.continuity != Continuity::kWhole;
  }
  if (enrolment.needs_new_position()) {
    const LogPosition start = log.is_kept_for_us() ? log.start.value_or(log.end) : log.end;
    member.Jump(followed.start.value_or(enrolment.adopts_log ? start : std::max(start, log.end)));
  }
  if (copies_again) member.released->state.copy.Refresh();
  if (copies_again && before) Decide(kNotable, &member, "copy it again");
  const bool redefined = !before || definition != *before;
  if (redefined)
    member.released->definition = std::make_shared<const ShardDefinition>(std::move(definition));

  member.halt.reset();
  member.wish.reset();
  member.reshaping.reset();
  member.approved = member.logged = "";
  member.caught_up = member.checking = false;
  member.unsent = true;
  if (fit.changes_lake && !columns_.fields.empty()) {
    ChangeLake(member, fit);
  } else if (followed.start ||
             (before && (redefined || copies_again || enrolment.needs_new_position()))) {
    WriteJob item{.must_commit = true};
    item.updates.push_back({member.name, member.released});
    Enqueue(std::move(item), Timestamp());
  }
  columns_ = fit.lake.columns;
}

// The change commits with every shard's map of the columns, and with the copies that it calls for.
void Mirror::ChangeLake(const Member& cause, const ColumnFit& fit) {
  Announce(fit.lake);
  WriteJob item{.change = fit.lake};
  for (Member& member : members_ | std::views::values) {
    if (!member.released) continue;
    if (&member != &cause) {
      ShardDefinition renamed = *member.released->definition;
      renamed.columns.RenameInLake(fit.renames);
      member.released->definition = std::make_shared<const ShardDefinition>(std::move(renamed));
      if (fit.all_need_copies) Refresh(member);
    }
    // The writer is opened again, and forgets the marks of a check.
    if (member.checking) Unfollow(member);
    item.updates.push_back({member.name, member.released});
  }
  Enqueue(std::move(item), Timestamp());
  WakeDisagreeing();
}

void Mirror::Announce(const ColumnChange& change) const {
  for (const Field& field : columns_.fields) {
    if (!std::ranges::contains(change.former_names, field.name))
      Decide(kNotable, nullptr, "drop column " + field.name);
  }
  for (const auto& [field, former] : std::views::zip(change.columns.fields, change.former_names)) {
    const std::string type = field.type.ToString();
    if (former.empty()) {
      Decide(kNotable, nullptr, std::format("add column {} {}", field.name, type));
      continue;
    }
    if (former != field.name)
      Decide(kNotable, nullptr, std::format("rename column {} to {}", former, field.name));
    if (columns_.fields[*columns_.Find(former)].type.ToString() != type)
      Decide(kNotable, nullptr, std::format("widen column {} to {}", field.name, type));
  }
}

void Mirror::WakeDisagreeing() const {
  for (const Member& member : members_ | std::views::values) {
    if (member.wanted) events_.relink(member.host);
  }
}

bool Mirror::HasShardsToRetire(Duration patience) const {
  if (!active() || !unseen_hosts_.empty()) return false;
  bool any_gone = false;
  bool any_here = false;
  for (const Member& member : members_ | std::views::values) {
    if (member.gone_since ? Now() < *member.gone_since + patience : !member.is_copied())
      return false;
    (member.gone_since ? any_gone : any_here) = true;
  }
  return any_gone && any_here;
}

void Mirror::Retire() {
  WriteJob item{.must_commit = true};
  std::erase_if(members_, [&](const auto& entry) {
    if (!entry.second.gone_since) return false;
    Decide(kNotable, &entry.second,
           spec_.keeps_changes ? "it is no longer followed" : "remove the rows, as it is gone");
    item.updates.push_back({entry.first});
    return true;
  });
  Enqueue(std::move(item), Timestamp());

  // They may have been the last to have a column, or its old name.
  const auto is_followed = [](const auto& entry) { return entry.second.follower != nullptr; };
  const auto stayer = std::ranges::find_if(members_, is_followed);
  if (stayer == members_.end()) return;
  Member& member = stayer->second;
  ShardDefinition definition = *member.released->definition;
  ColumnMap wanted = definition.columns;
  std::erase_if(wanted.columns, [](const MappedColumn& column) { return column.dropped; });
  const ColumnFit fit = Fit(member, std::move(wanted), /*same_ids=*/true);
  if (!fit.changes_lake) return;
  definition.columns = fit.map;
  member.released->definition = std::make_shared<const ShardDefinition>(std::move(definition));
  ChangeLake(member, fit);
  columns_ = fit.lake.columns;
}

}  // namespace headwater
