#include "sync/table_set.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "sync/log_check.h"
#include "table/own_state.h"

namespace headwater {
namespace {

Error WithRemedy(const Error& error, const TableSpec& spec) {
  if (!error.remedy().empty() || error.kind() != ErrorKind::kInput) return error;
  return {error.kind(), error.what(), HowToCopyAfresh(spec)};
}

}  // namespace

bool StopsOneTable(const Error& error) {
  return error.kind() == ErrorKind::kInput || error.kind() == ErrorKind::kConfig ||
         error.kind() == ErrorKind::kBug;
}

TableSet::TableSet(const SourceSpec& spec, const SyncContext& context,
                   const FollowListener& listener, Source& source)
    : context_(context), listener_(listener), file_(context.store, context.warehouse, spec.name) {
  // This fails while another process is streaming, before anything is read that it could change.
  log_ = source.OpenLog(/*create=*/false);
  record_ = file_.Load();
  if (log_.start && record_.tables.empty()) {
    spdlog::warn(
        "{}: {} exists, and this warehouse has not read it before. If another warehouse follows "
        "it, that one will stop with a gap: give each its own slot.",
        spec.name, log_.name);
  }
  record_.process = context.process;
  record_.error.reset();
  record_.stopped = false;
  for (TableRecord& entry : record_.tables | std::views::values) entry.reported_at = {};

  std::list<Candidate> candidates;
  for (const TableSpec& table : spec.tables) {
    try {
      if (auto candidate = Prepare(table, source)) candidates.push_back(std::move(*candidate));
    } catch (const Error& error) {
      if (!StopsOneTable(error)) throw;
      if (table.selected) Stop(table, error, record_.tables[table.name].lost);
    }
  }
  // A new table starts where the log ends once it is published.
  const bool had_log = log_.start.has_value();
  if (std::ranges::any_of(candidates, [](const Candidate& c) { return !c.committed; })) {
    log_ = source.OpenLog(/*create=*/true);
  }
  Activate(std::move(candidates), !had_log);
}

std::optional<TableSet::Candidate> TableSet::Prepare(const TableSpec& spec, Source& source) {
  // Whatever goes wrong below, the log is kept for a table that may still want it.
  const LogPosition held_before = std::exchange(held_, LogPosition{});
  std::optional<iceberg::Table> stored = iceberg::Table::Load(spec.catalog);
  const auto committed =
      stored && FollowsASource(*stored) ? record_.StateOf(spec.name, *stored) : std::nullopt;

  TableRecord& entry = record_.tables[spec.name];
  if (!committed || entry.table_uuid != stored->uuid()) {
    entry = {.table_uuid = stored ? stored->uuid() : ""};
  }
  if (!committed || entry.lost) held_ = held_before;
  if (!spec.selected) return std::nullopt;
  if (stored && IsPaused(*stored)) {
    spdlog::info("{} is paused", spec.name);
    paused_[spec.catalog] = std::move(stored);
    return std::nullopt;
  }
  if (entry.lost) throw Error(*entry.error);
  if (committed && committed->shard.log_identity != log_.identity) {
    throw Error(ErrorKind::kInput,
                "a gap in the log: the source's url leads to another database than the one that "
                "this table was copied from",
                "If the url is wrong, correct it. " + HowToCopyAfresh(spec));
  }
  if (committed && entry.shape.empty()) {
    throw Error(
        ErrorKind::kInput,
        "the warehouse's _headwater folder has no record of this table under this source, "
        "so changes to its definition cannot be ruled out",
        "If the source was renamed, or that folder removed, undo that. " + HowToCopyAfresh(spec));
  }

  AttachedTable attached = Attach(spec, source, std::move(stored), entry.shape);
  entry.table_uuid = attached.table.uuid();
  entry.error.reset();
  held_ = held_before;
  return Candidate{spec, std::move(attached), committed};
}

void TableSet::Activate(std::list<Candidate> candidates, bool log_is_new) {
  candidates.remove_if([&](const Candidate& candidate) {
    try {
      if (candidate.committed) CheckNoGap(log_, candidate.committed->shard.position);
      return false;
    } catch (const Error& gap) {
      // A slot that is merely missing may be back, if the url led to a standby by mistake.
      const Error named = log_is_new && log_.start
                              ? Error(gap.kind(), std::format("{} (it was missing or invalidated, "
                                                              "and has been created again)",
                                                              gap.what()))
                              : gap;
      Stop(candidate.spec, named, /*is_gap=*/log_.start.has_value());
      return true;
    }
  });
  if (candidates.empty()) return;
  Assert(log_.start.has_value(), "the log is kept once it has been opened");

  const LogPosition end = std::max(log_.end, *log_.start);
  const ShardState fresh{.log_identity = log_.identity, .position = end, .witness = {end}};
  const auto state_of = [&](const Candidate& c) {
    return c.committed ? c.committed->shard : fresh;
  };
  stream_start_ = end;
  for (const Candidate& candidate : candidates) {
    stream_start_ = std::min(stream_start_, state_of(candidate).witness.position);
  }
  stream_start_ = std::max(stream_start_, *log_.start);

  for (Candidate& candidate : candidates) {
    auto& [followed, shaper, table] = candidate.attached;
    const TableSpec& spec = candidate.spec;
    TableFollower::Setup setup{spec.name,           followed.description.schema.key,
                               std::move(shaper),   spec.commit_interval,
                               state_of(candidate), candidate.committed,
                               stream_start_,       spec.keeps_changes};
    first_positions_[followed.handle] = setup.state.position;
    auto writer = std::make_shared<JobWriter>(std::move(table), spec.writer, context_.pool,
                                              context_.upkeep_pool);
    active_.emplace(followed.handle,
                    Active{spec, {std::move(setup), context_.memory}, std::move(writer)});
  }
}

std::unique_ptr<ChangeStream> TableSet::OpenStream(Source& source) const {
  return source.Stream(stream_start_, first_positions_);
}

void TableSet::With(TableHandle handle, const std::function<void(Active&)>& step, bool is_gap) {
  const auto found = active_.find(handle);
  if (found == active_.end()) return;
  Active& table = found->second;
  try {
    step(table);
  } catch (const Error& error) {
    if (!StopsOneTable(error)) throw;
    Retire(table, !is_gap);
    Stop(table.spec, error, is_gap);
    active_.erase(found);
  }
}

void TableSet::Retire(Active& table, bool keep_log) {
  Note(table);
  if (keep_log && (table.follower.committed() || table.follower.writing())) {
    Hold(table.follower.durable());
  }
  if (table.copying && context_.on_progress) {
    CopyProgress progress = table.follower.progress();
    progress.finished = true;
    context_.on_progress(progress);
  }
  record_.tables[table.spec.name].reported_at = {};
  record_changed_ = true;
}

void TableSet::Pause(TableHandle handle) {
  Active& table = active_.at(handle);
  spdlog::info("{} is paused", table.spec.name);
  paused_.try_emplace(table.spec.catalog);
  Retire(table, /*keep_log=*/true);
  active_.erase(handle);
}

bool TableSet::AnyResumed() {
  for (auto& [catalog, table] : paused_) {
    if (!table || !table->IsNewest()) table = iceberg::Table::Load(catalog);
    if (!table || !IsPaused(*table)) return true;
  }
  return false;
}

void TableSet::ForEach(const std::function<void(TableHandle, Active&)>& step, bool is_gap) {
  for (auto next = active_.begin(); next != active_.end();) {
    const TableHandle handle = (next++)->first;
    With(handle, [&](Active& table) { step(handle, table); }, is_gap);
  }
}

void TableSet::Stop(const TableSpec& spec, const Error& error, bool is_gap) {
  TableRecord& entry = record_.tables[spec.name];
  entry.error = WithRemedy(error, spec);
  entry.lost = is_gap;
  entry.reported_at = {};
  record_changed_ = true;
  listener_.on_table_stopped(entry.error->About(spec.name));
}

void TableSet::Hold(std::optional<LogPosition> position) {
  held_ = std::min(held_, position.value_or(LogPosition{}));
}

bool TableSet::SetShape(const Active& table, const std::string& shape) {
  const bool changed = std::exchange(record_.tables[table.spec.name].shape, shape) != shape;
  record_changed_ |= changed;
  return changed;
}

bool TableSet::Note(const Active& table) {
  const std::optional<CommittedState>& committed = table.follower.committed();
  if (!committed) return false;
  TableRecord& entry = record_.tables[table.spec.name];
  const bool moved = entry.unchanged_since != committed->stored_position ||
                     entry.position != committed->shard.position;
  entry.unchanged_since = committed->stored_position;
  entry.position = committed->shard.position;
  entry.watermark = committed->shard.watermark;
  return moved;
}

std::optional<LogPosition> TableSet::Report(bool running) {
  const Timestamp now = Now();
  LogPosition durable = held_;
  for (const Active& table : active_ | std::views::values) {
    record_changed_ |= Note(table);
    record_.tables[table.spec.name].reported_at = running ? now : Timestamp();
    durable = std::min(durable, table.follower.durable().value_or(LogPosition{}));
  }
  if (record_changed_ || !running || now - saved_at_ >= SourceRecord::kHeartbeat) {
    file_.Save(record_);
    record_changed_ = false;
    saved_at_ = now;
  }
  if (active_.empty() || durable <= log_.start) return std::nullopt;
  return durable;
}

}  // namespace headwater
