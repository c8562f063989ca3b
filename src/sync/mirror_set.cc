#include "sync/mirror_set.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <set>
#include <utility>

namespace headwater {
namespace {

using enum MirrorEvents::Weight;

std::string_view MessageOf(const std::optional<Error>& error) { return error ? error->what() : ""; }

// But for the watermark, which can wait for the heartbeat.
bool SayTheSame(const TableRecord& a, const TableRecord& b) {
  const auto facts = [](const std::pair<const std::string, ShardRecord>& entry) {
    const ShardRecord& shard = entry.second;
    return std::tuple(std::string_view(entry.first), shard.epoch, shard.unchanged_since,
                      shard.position, shard.let_go,
                      std::string_view(shard.halt ? shard.halt->error.what() : ""));
  };
  return a.table_uuid == b.table_uuid && a.followed == b.followed &&
         MessageOf(a.error) == MessageOf(b.error) &&
         std::ranges::equal(a.shards, b.shards, {}, facts, facts);
}

}  // namespace

std::vector<TableSpec> KnownTables(const SourceSpec& spec, const SourceRecord& record) {
  std::vector<TableSpec> tables = spec.tables;
  for (const auto& [name, entry] : record.tables) {
    if (entry.shards.empty() || std::ranges::contains(spec.tables, name, &TableSpec::name))
      continue;
    const TableName& origin = entry.shards.begin()->second.table;
    for (const TableFamily& family : spec.families) {
      if (!family.from.Matches(origin)) continue;
      if (auto made = family.make_spec(origin.name); made && made->name == name) {
        tables.push_back(*std::move(made));
        break;
      }
    }
  }
  return tables;
}

MirrorSet::MirrorSet(const SourceSpec& spec, const SyncContext& context, const MirrorEvents& events)
    : spec_(spec),
      context_(context),
      events_(events),
      file_(context.store, context.warehouse, spec.name),
      record_(file_.Load()) {
  for (TableSpec& table : KnownTables(spec, record_)) Add(std::move(table));
  LoadFrom(0);
  for (auto& [name, entry] : record_.tables) {
    if (Find(name) != nullptr) continue;
    entry.followed = false;
    if (!std::exchange(entry.removed, true))
      events.on_decision(kNotable, name + ": it is no longer followed, and its data stays");
  }
  std::erase_if(record_.hosts, [&](const auto& entry) {
    if (std::ranges::contains(spec.hosts, entry.first, &HostSpec::name)) return false;
    if (entry.second.retained_bytes) {
      events.on_decision(
          kWarning, std::format("{}: the shard {} has left the config. If its server lives on, "
                                "drop its slot there, or it retains the log for ever",
                                spec.name, entry.first));
    }
    return true;
  });
  record_.process = context.process;
  record_.error.reset();
  record_.stopped = false;
}

void MirrorSet::Add(TableSpec spec) {
  const std::string folded = FoldCase(spec.name);
  by_folded_name_[folded] = &mirrors_.emplace_back(std::move(spec), context_, events_);
}

void MirrorSet::LoadFrom(size_t first) {
  std::vector<std::future<void>> loads;
  for (Mirror& mirror : mirrors_ | std::views::drop(first))
    loads.push_back(context_.pool.Submit([&] { mirror.Load(record_, spec_.hosts); }));
  for (const std::future<void>& load : loads) load.wait();
  for (std::future<void>& load : loads) load.get();
  for (Mirror& mirror : mirrors_ | std::views::drop(first)) {
    for (const std::string& host : seen_hosts_) mirror.HostSeen(host);
    mirror.Begin();
  }
}

Mirror* MirrorSet::Find(const std::string& name) {
  const auto found = by_folded_name_.find(FoldCase(name));
  return found != by_folded_name_.end() && found->second->spec().name == name ? found->second
                                                                              : nullptr;
}

bool MirrorSet::IsListedFor(const TableName& table) const {
  return std::ranges::any_of(spec_.families,
                             [&](auto& family) { return family.from.Matches(table); }) ||
         std::ranges::any_of(mirrors_, [&](const Mirror& mirror) {
           return mirror.spec().is_listed() && mirror.spec().from.Matches(table);
         });
}

std::vector<Enrolment> MirrorSet::Enrol(const std::string& host, std::span<const TableName> listed,
                                        const LogExtent& log) {
  const size_t known = mirrors_.size();
  for (const TableFamily& family : spec_.families) {
    for (const TableName& table : listed) {
      if (!family.from.Matches(table)) continue;
      std::optional<TableSpec> made = family.make_spec(table.name);
      if (!made) continue;
      const auto namesake = by_folded_name_.find(FoldCase(made->name));
      if (namesake == by_folded_name_.end()) {
        Add(*std::move(made));
      } else if (const std::string& taken = namesake->second->spec().name; taken != made->name) {
        events_.on_decision(kWarning, std::format("{}: it is left out, since SQL cannot tell it "
                                                  "from {}. Give it an entry of its own",
                                                  made->name, taken));
      }
    }
  }
  LoadFrom(known);
  std::vector<Enrolment> enrolments;
  for (Mirror& mirror : mirrors_) mirror.Enrol(host, listed, log, enrolments);
  return enrolments;
}

void MirrorSet::HostSeen(const std::string& host) {
  seen_hosts_.insert(host);
  for (Mirror& mirror : mirrors_) mirror.HostSeen(host);
}

std::vector<TableName> MirrorSet::TakeForgotten(const std::string& host) {
  std::set<TableName> forgotten;
  for (auto& [name, entry] : record_.tables) {
    if (Find(name) != nullptr) continue;
    for (ShardRecord& shard : entry.shards | std::views::values) {
      if (shard.host != host || std::exchange(shard.let_go, true)) continue;
      record_changed_ = true;
      if (std::ranges::none_of(mirrors_, [&](const Mirror& mirror) {
            return mirror.spec().from.Matches(shard.table);
          })) {
        forgotten.insert(shard.table);
      }
    }
  }
  return {forgotten.begin(), forgotten.end()};
}

bool MirrorSet::KeepsLogForUnreadable(const std::string& host) {
  const bool past_limit = record_.hosts[host].retained_bytes > spec_.max_retained_log;
  bool keeps = false;
  for (const Mirror& mirror : mirrors_) {
    if (!mirror.unreadable()) continue;
    for (ShardRecord& shard : record_.tables[mirror.spec().name].shards | std::views::values) {
      if (shard.host != host || shard.let_go) continue;
      keeps = true;  // Until the record has been saved, too.
      shard.let_go = past_limit;
      record_changed_ |= past_limit;
    }
  }
  return keeps;
}

void MirrorSet::SetHostRecord(const std::string& host, HostRecord now) {
  HostRecord& entry = record_.hosts[host];
  if (!now.retained_bytes) now.retained_bytes = entry.retained_bytes;
  record_changed_ |= MessageOf(entry.error) != MessageOf(now.error) ||
                     entry.retained_bytes.has_value() != now.retained_bytes.has_value();
  entry = std::move(now);
}

void MirrorSet::Report(bool running) {
  for (const Mirror& mirror : mirrors_) {
    TableRecord& entry = record_.tables[mirror.spec().name];
    TableRecord now = mirror.ToRecord();
    // What the record knows may be all that is left to go on from, once the table is mended.
    if (mirror.unreadable()) {
      now.shards = entry.shards;
      now.table_uuid = entry.table_uuid;
    }
    if (!mirror.spec().selected && entry.table_uuid == now.table_uuid) now.error = entry.error;
    record_changed_ |= !SayTheSame(entry, now);
    entry = std::move(now);
  }
  if (record_changed_ || !running || Now() - record_.reported_at >= SourceRecord::kHeartbeat) {
    record_.reported_at = running ? Now() : Timestamp();
    file_.Save(record_);
    record_changed_ = false;
  }
}

}  // namespace headwater
