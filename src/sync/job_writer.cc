#include "sync/job_writer.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "model/columns.h"
#include "sync/table_layout.h"
#include "table/file_scan.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using Mark = Review::Mark;

// They are held in memory and saved with each commit. Past this many, a new copy is cheaper.
constexpr size_t kMaxAwaitedKeys = 100'000;

Mark MarkOf(Reading reading) {
  return reading == Reading::kRefresh ? Mark::kStale : Mark::kUnchecked;
}

}  // namespace

WriteResult JobWriter::Run(WriteJob job) {
  if (const auto* definition = std::get_if<iceberg::Definition>(&origin_))
    origin_ = iceberg::Table::Create(spec_.catalog, *definition);
  try {
    if (!writer_) Open(table().Clone());
    writer_->Refresh();
    writer_->TidyCache();
    if (IsPaused(table())) return {.paused = true};
    result_ = {.table_uuid = table().uuid()};
    Write(std::move(job));
    for (const AwaitedKey& key : writer_->awaited() | std::views::values)
      result_.awaited[OwnerOf(key)].push_back(key.source_key);
    result_.upkeep_at = upkeep_->Step();
    return std::move(result_);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kConflict && IsPaused(table())) return {.paused = true};
    // Another process may have erased a file of the version that we were still reading.
    if (error.kind() != ErrorKind::kInput || table().IsNewest()) throw;
    throw Error(ErrorKind::kConflict, error.what(), "Another process has changed the table.");
  }
}

void JobWriter::Settle(const std::stop_token& stop) {
  if (upkeep_) upkeep_->Settle(stop);
}

const iceberg::Table& JobWriter::table() const {
  return writer_ ? writer_->table() : std::get<iceberg::Table>(origin_);
}

void JobWriter::Open(iceberg::Table table) {
  origin_ = table.Clone();
  upkeep_.reset();
  writer_.emplace(std::move(table), spec_.writer, context_.pool);
  upkeep_.emplace(*writer_, context_.upkeep_pool);
  if (!SettingsOf(spec_, writer_->table().properties()).properties.empty())
    writer_->Edit(
        [this](const iceberg::Table& now) { return SettingsOf(spec_, now.properties()); });
  if (!writer_->staging().lost_stale_marks()) return;
  for (const auto& [name, shard] : state_.shards) {
    const CopyPlan& copy = shard.state.copy;
    if (copy.refreshes && copy.remaining && !copy.done()) voided_copies_[name] = copy.number;
  }
}

void JobWriter::Write(WriteJob job) {
  // Shards have no key in common, and their rows compress and prune better together.
  if (spec_.sharded) std::ranges::stable_sort(job.updates, {}, &ShardUpdate::name);
  for (ShardUpdate& update : job.updates) Absorb(update);
  Flush();

  // Updates that were made before their follower hears of this still carry the void plan.
  for (const auto& [name, number] : voided_copies_) {
    CopyPlan& copy = state_.shards.at(name).state.copy;
    if (copy.number > number) continue;
    copy.Refresh();
    result_.voided_copies[name] = number;
    job.must_commit = true;
  }

  if (job.change) {
    Commit(job.incomplete,
           [&](const iceberg::Table& now) { return ChangeColumns(now, *job.change); });
    // That snapshot was made under the old schema, which some readers go by.
    Open(table().Clone());
  }
  if (job.must_commit || job.change || writer_->in_progress()) Commit(job.incomplete);
}

void JobWriter::Absorb(ShardUpdate& update) {
  const auto known = state_.shards.find(update.name);
  if (!update.shard) {
    if (known != state_.shards.end()) state_.shards.erase(known);
    voided_copies_.erase(update.name);
    definitions_.reset();
    // Without `_shard`, the copy of the shard that took its place has removed its rows.
    if (!ScopeOf(update.name) || spec_.keeps_changes) return;
    Flush();
    writer_->staging().review().Begin(Mark::kStale, ScopeOf(update.name));
    EndReview(update.name, Reading::kRefresh);
    return;
  }
  if (known == state_.shards.end() || known->second.definition != update.shard->definition)
    definitions_.reset();
  state_.shards[update.name] = *update.shard;
  if (update.steps.empty()) return;

  const Projection projection(update.shard->definition->columns, FirstColumnsOf(table()),
                              update.name);
  for (WriteStep& step : update.steps) {
    if (step.kind != WriteStep::Kind::kApply) {
      StepReview(update.name, step, projection);
    } else if (step.spool) {
      step.spool->ForEach([&](const ChangeBatch& piece) { Apply(projection.Apply(piece)); });
    } else {
      Apply(projection.Apply(std::move(step.batch)));
    }
  }
}

void JobWriter::Apply(ChangeBatch changes) {
  unstaged_bytes_ += changes.bytes();
  unstaged_.push_back(std::move(changes));
  if (unstaged_bytes_ >= context_.memory.job_bytes * 5 / 4) Flush();
}

void JobWriter::Flush() {
  if (unstaged_.empty()) return;
  const ChangeBatch changes = ChangeBatch::Concatenate(std::exchange(unstaged_, {}));
  unstaged_bytes_ = 0;
  writer_->Stage(changes);
  AbandonExcessKeys();
}

void JobWriter::StepReview(const std::string& name, const WriteStep& step,
                           const Projection& projection) {
  Flush();
  if (step.kind == WriteStep::Kind::kBegin) {
    writer_->staging().review().Begin(MarkOf(step.reading), ScopeOf(name));
    verdicts_.erase(name);
  } else if (step.kind == WriteStep::Kind::kCompare) {
    Compare(name, step, projection);
  } else {
    EndReview(name, step.reading);
    if (step.reading != Reading::kRefresh) result_.verdicts[name] = verdicts_[name];
    verdicts_.erase(name);
  }
}

void JobWriter::Compare(const std::string& name, const WriteStep& step,
                        const Projection& projection) {
  const ChangeBatch rows = projection.Apply(step.batch);
  Review::Findings found = writer_->staging().review().Compare(rows, projection.filled());
  if (step.reading != Reading::kRefresh) {
    const auto keys = Ok(rows.rows->SelectColumns(KeyWithin(table().schema(), *rows.rows)));
    Verdict& verdict = verdicts_[name];
    verdict.compared += std::ranges::count_if(rows.ops, HasRow);
    verdict.Add(Verdict::Difference::kMissing, Take(keys, found.missing));
    verdict.Add(Verdict::Difference::kDifferent, Take(keys, found.different));
  }
  if (step.reading == Reading::kVerify) return;
  std::vector<uint32_t> wrong = std::move(found.missing);
  for (const auto* more : {&found.different, &found.awaited})
    wrong.insert(wrong.end(), more->begin(), more->end());
  std::ranges::sort(wrong);
  if (!wrong.empty()) Apply(std::ssize(wrong) == rows.size() ? rows : rows.Select(wrong));
}

void JobWriter::EndReview(const std::string& name, Reading reading) {
  writer_->staging().review().End(MarkOf(reading), ScopeOf(name), [&](const auto& keys) {
    if (reading != Reading::kRefresh) verdicts_[name].Add(Verdict::Difference::kExtra, keys);
    if (reading != Reading::kVerify)
      writer_->Stage({keys, std::vector(keys->num_rows(), Op::kDelete)});
  });
}

void JobWriter::AbandonExcessKeys() {
  if (writer_->awaited().size() <= kMaxAwaitedKeys) return;
  for (const AwaitedKey& key : writer_->awaited() | std::views::values) {
    if (const auto owner = state_.shards.find(OwnerOf(key)); owner != state_.shards.end())
      voided_copies_[owner->first] = owner->second.state.copy.number;
  }
  writer_->staging().AbandonAwaited();
}

void JobWriter::Commit(bool incomplete, const TableWriter::MakeEdit& make_edit) {
  state_.live = !incomplete && writer_->awaited().empty() &&
                std::ranges::all_of(state_.shards | std::views::values, [](const Shard& shard) {
                  return shard.state.copy.is_final() && !shard.state.in_doubt;
                });
  if (!definitions_) definitions_ = SerializeDefinitions(state_);
  TableWriter::State stored{.summary = {{kStateKey, state_.live ? "live" : "copying"}},
                            .bulky = {{kDefinitionsKey, *definitions_}}};
  stored.Set(kShardsKey, SerializeStates(state_));
  if (state_.live && state_.watermark() != Timestamp())
    stored.summary[kWatermarkKey] = FormatTimestamp(state_.watermark());
  writer_->Commit(stored, make_edit);
  result_.committed = state_;
}

ShardScope JobWriter::ScopeOf(const std::string& name) const {
  return spec_.sharded ? ShardScope(name) : std::nullopt;
}

std::string JobWriter::OwnerOf(const AwaitedKey& key) const {
  return spec_.sharded ? key.shard : kDefaultName;
}

}  // namespace headwater
