#include "table/writer.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <thread>
#include <utility>

#include "base/error.h"
#include "iceberg/catalog.h"
#include "table/bookmark.h"
#include "table/column_change.h"
#include "table/delete_plan.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxAttempts = 50;
constexpr int kAttemptsBeforeClaim = 2;
constexpr Duration kTurnPoll = 20ms;

[[noreturn]] void FailConflict(const std::string& cause,
                               const char* remedy = "Run only one process for each source.") {
  throw Error(ErrorKind::kConflict, "conflict: " + cause, remedy);
}

// Whether the commit landed, and was not refused because another writer came first.
bool Lands(const std::function<void()>& commit) {
  try {
    commit();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConflict) throw;
    return false;
  }
}

std::optional<iceberg::SnapshotId> CurrentId(const iceberg::Table& table) {
  return table.current() != nullptr ? std::optional(table.current()->id) : std::nullopt;
}

bool OnlyGainedColumns(const iceberg::Table& before, const iceberg::Table& after) {
  if (before.schema() == after.schema()) return true;
  const Schema old = ColumnsOf(before);
  Schema now = ColumnsOf(after);
  now.fields.resize(old.fields.size());
  return now == old;
}

}  // namespace

TableWriter::TableWriter(iceberg::Table table, WriterOptions options, ThreadPool& pool)
    : table_(std::move(table)),
      options_(std::move(options)),
      staging_(table_, options_, pool),
      state_(LatestState()) {
  ColumnsOf(table_);
  table_.RepairHint();
  if (table_.format_version() < options_.format_version) {
    Edit([this](const iceberg::Table&) {
      return iceberg::MetadataEdit{.format_version = options_.format_version};
    });
  }
  if (table_.properties().contains(kRekeyedProperty) && !IsPaused(table_)) FinishRekeying();
}

void TableWriter::FinishRekeying() {
  staging_.DeleteAmbiguous();
  if (in_progress()) Commit();
  Edit([](const iceberg::Table&) {
    return iceberg::MetadataEdit{.properties = {{kRekeyedProperty, std::nullopt}}};
  });
}

iceberg::Properties TableWriter::LatestState() const { return OwnState(LatestOwnSnapshot(table_)); }

void TableWriter::Insist(const std::function<bool()>& attempt) {
  Timestamp began = Now();
  for (int attempts = 1;; ++attempts) {
    while (turn_.MustWait(table_)) {
      std::this_thread::sleep_for(kTurnPoll);
      began = Now();
      if (!table_.IsNewest()) Adopt();
    }
    if (attempt()) return;
    if (attempts == kMaxAttempts)
      FailConflict("others keep committing first", "Raise their commit_interval.");
    if (attempts >= kAttemptsBeforeClaim) turn_.Claim(table_, 4 * (Now() - began) + 1s);
    began = Now();
    Adopt();
  }
}

void TableWriter::CheckNotPaused() const {
  if (IsPaused(table_))
    FailConflict("the table is paused", "Let it go on with `headwater resume`.");
}

void TableWriter::Commit(const MakeEdit& make_edit) {
  Insist([&] {
    CheckNotPaused();
    return TryToPublish(LatestState(),
                        {.edit = make_edit ? make_edit(table_) : iceberg::MetadataEdit()});
  });
}

void TableWriter::Commit(const State& state, const MakeEdit& make_edit) {
  Insist([&] {
    CheckNotPaused();
    if (LatestState() != state_) FailConflict("another writer has committed");
    return TryToPublish(Store(state),
                        {.edit = make_edit ? make_edit(table_) : iceberg::MetadataEdit()});
  });
  bulky_ = state.bulky;

  // One may hold the keys of rows that turned out not to belong in the table.
  const iceberg::Properties before = std::exchange(state_, LatestState());
  for (const char* key : kPassingKeys) {
    if (before.contains(key)) table_.catalog()->side_folder().store->Delete(before.at(key));
  }
}

// Writes the state's files, and returns the summary that names them.
iceberg::Properties TableWriter::Store(const State& state) {
  const iceberg::SideFolder side = table_.catalog()->side_folder();
  const auto put = [&](std::string_view ending, std::string_view bytes) {
    std::string location = std::format("{}/{}", side.location, NewFileName(ending));
    side.store->Put(location, bytes);
    return location;
  };
  iceberg::Properties summary = state.summary;
  for (const auto& [key, value] : state.bulky) {
    const std::string file = key + std::string(kInFileEnding);
    if (!bulky_.contains(key) && state_.contains(file))
      bulky_[key] = side.store->Get(state_.at(file)).value_or("");
    const bool same = state_.contains(file) && bulky_.at(key) == value;
    summary[file] = same ? state_.at(file) : put(".json", value);
  }
  if (!awaited().empty()) summary[kAwaitedKey] = put(".awaited", Serialize(awaited()));
  RowMarks& stale = staging_.review().stale();
  stale.Prune();
  if (!stale.empty()) summary[kStaleKey] = put(".stale", stale.Serialize());
  return summary;
}

// False if another writer came first. What is staged is then as it was.
bool TableWriter::TryToPublish(iceberg::Properties state, iceberg::SnapshotUpdate update) {
  DeletePlan plan = PlanDeletes(files(), table_.format_version());
  const std::vector<iceberg::DataFile> deletes =
      WriteDeletes(table_, files(), plan, options_.files.compression);
  update.removed = plan.removed;
  for (const FileNumber file : files().numbers()) {
    if (files()[file].removal_staged) update.removed.insert(files()[file].path);
  }
  update.edit.expired.merge(Thin(table_, options_.retention));
  // Thinning will remove what shows it.
  if (const int64_t last = LastRollback(table_); last > NumberProperty(table_, kRollbackProperty)) {
    update.edit.properties.emplace(kRollbackProperty, std::to_string(last));
  }
  Turn::End(table_, update.edit);
  staging_.tombstones().Describe(state);
  Sign(update, std::move(state));

  // From here on the files may be live whatever the outcome seems, unless it is a conflict.
  update.added = staging_.TakeFiles();
  std::ranges::copy(deletes, std::back_inserter(update.added));
  if (!Lands([&] { table_.Commit(update); })) {
    update.added.resize(update.added.size() - deletes.size());
    staging_.GiveBack(std::move(update.added));
    for (const auto same_file : deletes | std::views::transform(&iceberg::DataFile::path) |
                                    std::views::chunk_by(std::equal_to())) {
      table_.store()->Delete(same_file.front());
    }
    return false;
  }
  FileSet::DeleteFiles added;
  for (const auto& [file, rows] : std::views::zip(deletes, plan.added))
    added.emplace(file.id(), std::move(rows));
  staging_.MarkCommitted(std::move(added), plan.removed);
  return true;
}

void TableWriter::Refresh() {
  Assert(!in_progress(), "a writer refreshes between commits");
  if (!table_.IsNewest()) Adopt();
}

// Moves to the table's newest version, and what is staged along with it.
void TableWriter::Adopt() {
  iceberg::Table newest = table_.Reload();
  if (!OnlyGainedColumns(table_, newest)) FailConflict("another writer changed the schema");
  if (LastRollback(newest) > LastRollback(table_)) {
    FailConflict("the table was rolled back", "See `headwater history`.");
  }
  const std::optional<iceberg::SnapshotId> base = CurrentId(table_);
  table_ = std::move(newest);
  if (MayBeSwept(staging_.oldest_file())) {
    FailConflict("files that awaited their commit were taken for orphans",
                 "Give `grace` more time than a commit takes.");
  }
  if (CurrentId(table_) != base) staging_.Rebase();
}

bool TableWriter::MayBeSwept(int64_t made_at) const {
  return made_at <= NumberProperty(table_, kSweptProperty);
}

bool TableWriter::Commit(const Compaction& compaction) {
  std::vector<const Compaction::Group*> groups;
  for (const Compaction::Group& group : compaction.groups()) groups.push_back(&group);
  Refresh();
  Insist([&] {
    std::erase_if(groups, [&](const Compaction::Group* group) {
      if (compaction.format_version() == table_.format_version() &&
          std::ranges::all_of(
              group->inputs,
              [this](const auto& input) { return files().Contains(input.number); }) &&
          std::ranges::none_of(
              group->outputs, [this](const auto& file) { return MayBeSwept(MadeAt(file.path)); })) {
        return false;
      }
      for (const iceberg::DataFile& file : group->outputs) table_.store()->Delete(file.path);
      return true;
    });
    if (groups.empty()) return true;
    for (const Compaction::Group* group : groups) staging_.Move(*group);
    if (TryToPublish(LatestState(), {.keeps_rows = true})) return true;
    staging_.TakeFiles();
    staging_.Discard();
    return false;
  });
  if (!groups.empty() && compaction.index()) staging_.index().Add(compaction.index());
  return !groups.empty();
}

void TableWriter::ForgetRemovedFiles(bool and_snapshots) {
  Refresh();
  Insist([&] {
    iceberg::SnapshotUpdate update{.keeps_rows = true, .forgets_removed = true};
    for (const iceberg::Snapshot* past : table_.snapshots()) {
      if (and_snapshots) update.edit.expired.insert(past->id);
    }
    for (const iceberg::SnapshotId kept : Bookmarked(table_)) update.edit.expired.erase(kept);
    return TryToPublish(LatestState(), std::move(update));
  });
}

void TableWriter::Edit(const MakeEdit& make) {
  Refresh();
  Insist([&] {
    iceberg::MetadataEdit edit = make(table_);
    Turn::End(table_, edit);
    return Lands([&] { table_.Edit(edit); });
  });
}

}  // namespace headwater
