#include "table/staging.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "iceberg/catalog.h"
#include "table/contest.h"
#include "table/file_scan.h"
#include "table/ordered_fold.h"
#include "table/own_state.h"

namespace headwater {
namespace {

// About what a cell of a piece takes.
constexpr int64_t kBytesPerCell = 8;
constexpr int64_t kMinPieceCells = 1 << 20;

// Folding a row takes about as much room as this many cells.
constexpr int64_t kMinPieceColumns = 8;

[[noreturn]] void FailConflict(const std::string& cause) {
  throw Error(ErrorKind::kConflict, "conflict: " + cause, "Try again.");
}

}  // namespace

Staging::Staging(const iceberg::Table& table, const WriterOptions& options, ThreadPool& pool)
    : table_(table),
      options_(options),
      pool_(pool),
      rules_(TableRules::Of(table.properties())),
      files_(table, table.current()),
      index_(table, files_, options.cache_dir, options.resident_index_bytes),
      fetcher_(table.store(), files_),
      tombstones_(table, options.retention.remember_deletes),
      journal_(options.cache_dir),
      review_(table, files_, index_, fetcher_, awaited_) {
  if (options.intent != Intent::kFollow) return;
  const iceberg::Properties state = OwnState(LatestOwnSnapshot(table));
  ObjectStore& side = *table.catalog()->side_folder().store;
  if (state.contains(kAwaitedKey))
    committed_awaited_ = awaited_ = LoadAwaitedKeys(side, state.at(kAwaitedKey));
  if (state.contains(kStaleKey))
    lost_stale_marks_ = !review_.stale().Load(side.Get(state.at(kStaleKey)).value_or(""));
}

Staging::~Staging() { DeleteUnused(table_, staged_); }

void Staging::Apply(const ChangeBatch& changes) {
  if (changes.size() == 0) return;
  in_progress_ = true;
  // Rows that are only added cannot meet another writer's.
  if (!table_.schema().key.empty()) journal_.Add(changes);
  ApplyInPieces(changes);
}

void Staging::ApplyInPieces(const ChangeBatch& changes) {
  const std::vector<Op>& ops = changes.ops;
  const int64_t cells = std::max(options_.files.max_bytes / kBytesPerCell, kMinPieceCells);
  // Each piece reads the pages of its stored rows anew, so pieces are as long as they can be.
  // Columns that the changes do not name take room only where each cell has its own order.
  const int64_t columns =
      rules_.order_by.empty() ? changes.rows->num_columns() : std::ssize(table_.schema().fields);
  const int64_t max_rows = cells / std::max<int64_t>(columns, kMinPieceColumns);
  for (int64_t begin = 0, end = 0; begin < changes.size(); begin = end) {
    if (ops[begin] == Op::kTruncate) {
      Truncate(ShardOf(changes, begin));
      end = begin + 1;
      continue;
    }
    for (end = begin; end < changes.size() && ops[end] != Op::kTruncate; ++end) {
      if (end - begin >= max_rows && ops[end] != Op::kRekey) break;
      // A delete that finds no row leaves no trace by which to notice that another writer makes
      // one.
      entangled_ |=
          ops[end] == Op::kRekey || (ops[end] == Op::kDelete && options_.intent != Intent::kFollow);
    }
    ApplyPiece(end - begin == changes.size() ? changes : changes.Slice(begin, end));
  }
}

void Staging::Truncate(const ShardScope& shard) {
  entangled_ = true;
  if (rules_.marks_deletes || shard) {
    review_.VisitKeys(shard, [this](const auto& keys) {
      ApplyInPieces({keys, std::vector(keys->num_rows(), Op::kDelete)});
    });
    // A shard's awaited keys are settled when they are read again.
    if (!shard) AbandonAwaited();
    return;
  }
  DiscardFiles();
  for (const FileNumber file : files_.numbers()) files_.Remove(file);
  awaited_.clear();
}

void Staging::ApplyPiece(const ChangeBatch& changes) {
  const Schema& schema = table_.schema();
  if (schema.key.empty()) return Append({&changes, 1});
  AlignedBatch batch = Align(changes, schema, static_cast<int>(rules_.OwnColumns().size()));
  if (rules_.order_by.empty()) {
    Fold fold = FoldByKey(batch, schema.key, options_.intent, rules_.marks_deletes);
    const bool needs_marks = !fold.origins.empty() || !fold.marked_rows.empty() ||
                             options_.intent == Intent::kPatchExisting;
    const std::vector<StoredRow> stored = Find(fold.keys, rules_.marks_deletes && needs_marks);
    Write(Merge(batch, std::move(fold), stored, options_.intent), stored, changes);
  } else {
    OrderedFold fold(batch, schema, rules_, options_.intent);
    const std::vector<StoredRow> stored = Find(fold.keys(), /*with_marks=*/false);
    Write(Merge(batch, fold.Finish(stored, fetcher_, tombstones_), stored, Intent::kPatch), stored,
          changes);
  }
}

void Staging::Append(std::span<const ChangeBatch> batches) {
  const Schema& schema = table_.schema();
  arrow::RecordBatchVector aligned;
  for (const ChangeBatch& batch : batches) {
    if (batch.size() == 0) continue;
    aligned.push_back(
        Align(batch, schema, static_cast<int>(rules_.OwnColumns().size())).changes.rows);
  }
  Adopt(WrittenRows::Write(table_, schema, options_.files, aligned, Index::ColumnsOf(table_)));
  MaintainIndex();
}

std::vector<StoredRow> Staging::Find(std::span<const KeyHash> keys, bool with_marks) {
  const auto found = index_.Find(keys);
  std::vector<StoredRow> stored;
  std::vector<RowLocation> places;
  stored.reserve(keys.size());
  for (const auto& [key, place] : std::views::zip(keys, found)) {
    stored.push_back(
        {.place = place,
         .awaited = awaited_.contains(key) || (place && review_.stale().Contains(*place))});
    if (with_marks && place) places.push_back(*place);
  }
  if (places.empty()) return stored;
  const Schema& schema = table_.schema();
  const auto fetched =
      fetcher_.Fetch({&schema.fields[schema.Find(kDeletedColumn).value()], 1}, places);
  const arrow::BooleanArray marks(fetched->column_data(0));
  int64_t next = 0;
  for (StoredRow& row : stored) row.marked = row.place && marks[next++].value_or(false);
  return stored;
}

void Staging::Write(const Merge& merge, std::span<const StoredRow> stored,
                    const ChangeBatch& changes) {
  const Fold& fold = merge.fold();
  const FileNumber first_file = files_.next_number();
  std::vector<std::optional<RowLocation>> placed(fold.keys.size());
  DataFileWriter output(
      table_, table_.schema(), options_.files, [&](iceberg::DataFile file, auto keys) {
        const FileNumber number = files_.Add(staged_.emplace_back(std::move(file)));
        for (uint32_t row = 0; row < keys.size(); ++row) placed[keys[row]] = {number, row};
      });
  merge.YieldRows(table_.schema(), fetcher_, std::bind_front(&DataFileWriter::Add, &output));
  output.Flush();

  passed_over_ += merge.passed_over();
  std::vector<RowLocation> replaced;
  for (const uint32_t key : merge.settled()) {
    if (stored[key].place) replaced.push_back(*stored[key].place);
    if (stored[key].awaited) awaited_.erase(fold.keys[key]);
  }
  files_.DeleteAll(std::move(replaced));
  for (const uint32_t key : merge.unsettled()) {
    const uint32_t row = fold.last[key];
    Assert(changes.source_keys && changes.source_keys->IsValid(row), "a patch has a source key");
    awaited_[fold.keys[key]] = {changes.source_keys->GetString(row),
                                ShardOf(changes, row).value_or("")};
  }

  std::vector<IndexEntry> entries;
  entries.reserve(placed.size());
  for (const auto& [key, place] : std::views::zip(fold.keys, placed)) {
    if (place) entries.push_back({key, place->file - first_file, place->row});
  }
  if (!entries.empty()) index_.Add(first_file, entries);
  index_.Maintain(pool_, /*visiting=*/options_.intent == Intent::kPatchExisting);
}

int64_t Staging::DeleteWhere(std::span<const Field> columns, const RowFilter& filter) {
  int64_t count = 0;
  for (const FileNumber number : files_.numbers()) {
    const roaring::Roaring live = files_[number].LiveRows();
    auto row = live.begin();
    const NextBatch next =
        ScanFile(table_.store(), files_[number].path, columns, files_[number].deleted);
    while (const auto rows = next()) {
      for (const bool meant : filter(rows)) {
        if (meant) files_.Delete({number, *row});
        count += meant ? 1 : 0;
        ++row;
      }
    }
  }
  if (count > 0) in_progress_ = unjournaled_ = true;
  return count;
}

void Staging::DeleteAt(const RowSet& rows) {
  for (const auto& [number, own] : rows.files()) {
    if (files_[number].committed && std::cmp_equal(own.cardinality(), files_[number].live_rows())) {
      ReplaceFile(number);
      continue;
    }
    files_.Delete(number, own);
    in_progress_ = entangled_ = unjournaled_ = true;
  }
}

void Staging::Adopt(WrittenRows rows) {
  if (rows.files.empty()) return;
  const FileNumber first_file = files_.next_number();
  for (iceberg::DataFile& file : rows.files) files_.Add(staged_.emplace_back(std::move(file)));
  in_progress_ = true;
  if (!table_.schema().key.empty()) entangled_ = unjournaled_ = true;
  if (!rows.entries.empty()) index_.Add(first_file, rows.entries);
}

void Staging::ReplaceFile(FileNumber file, std::vector<iceberg::DataFile> others) {
  Adopt({std::move(others)});
  files_.Remove(file);
  in_progress_ = entangled_ = unjournaled_ = true;
}

void Staging::DependOn(const std::string& path) {
  oldest_other_file_ = std::min(oldest_other_file_, MadeAt(path));
}

void Staging::DeleteAmbiguous() {
  const std::vector<Field> key = KeyFields(table_.schema());
  for (const FileNumber number : files_.numbers()) {
    const roaring::Roaring live = files_[number].LiveRows();
    auto next_row = live.begin();
    const NextBatch next = ScanRows(table_.store(), files_[number], key, live);
    while (const auto rows = next()) {
      std::vector<std::pair<KeyHash, uint32_t>> keyed;
      for (const auto& [at, hash] : std::views::enumerate(HashLeadingKey(*rows, key.size()))) {
        const uint32_t row = *next_row++;
        if (std::ranges::any_of(rows->columns(), [at](auto& cells) { return cells->IsNull(at); })) {
          files_.Delete({number, row});
        } else {
          keyed.emplace_back(hash, row);
        }
      }
      std::ranges::sort(keyed);
      const auto found = index_.Find(keyed | std::views::keys | std::ranges::to<std::vector>());
      for (const auto& [row, kept] : std::views::zip(keyed | std::views::values, found)) {
        if (kept != RowLocation{number, row}) files_.Delete({number, row});
      }
    }
  }
  in_progress_ = unjournaled_ = files_.has_staged();
}

void Staging::AbandonAwaited() {
  const auto keys = std::exchange(awaited_, {}) | std::views::keys | std::ranges::to<std::vector>();
  if (!keys.empty()) in_progress_ = entangled_ = unjournaled_ = true;
  for (const std::optional<RowLocation>& location : index_.Find(keys)) {
    if (location) files_.Delete(*location);
  }
}

void Staging::Move(const Compaction::Group& group) {
  const FileNumber first_output = files_.next_number();
  for (const iceberg::DataFile& file : group.outputs) files_.Add(staged_.emplace_back(file));
  const auto deleted_now = [this](const auto& input) { return files_[input.number].deleted; };
  for (const auto& [file, row] : group.PlacesOf(deleted_now))
    files_.Delete({first_output + file, row});
  review_.ForEachKind([&](RowMarks& marks) { marks.Move(group, first_output); });
  for (const Compaction::Input& input : group.inputs) files_.Remove(input.number);
}

void Staging::Rebase() {
  review_.ForEachKind(&RowMarks::Prune);
  const FileSet::Difference difference = files_.Advance(table_);
  if (difference.revived_rows) FailConflict("another writer brought deleted rows back");
  if (!difference.added.empty()) index_.Cover(table_, difference.added);
  review_.ForEachKind(&RowMarks::Follow);
  RebaseChanges(difference);
}

void Staging::RebaseChanges(const FileSet::Difference& difference) {
  if (!in_progress_) tombstones_.Reset();
  const bool tombstones_differ = tombstones_.AreOutdated();
  if (!in_progress_ || (difference.empty() && !tombstones_differ)) return;

  const bool keyless = table_.schema().key.empty();
  const bool redo = entangled_ || tombstones_differ || !tombstones_.staged().empty() ||
                    !awaited_.empty() || !committed_awaited_.empty();
  // Without a key, equal rows cannot be told apart.
  const bool lost_a_place =
      keyless && std::ranges::any_of(difference.removed, [](const auto& file) {
        return !file.staged_deletes.isEmpty();
      });
  const std::vector<KeyHash> contested =
      keyless || redo ? std::vector<KeyHash>() : Contest(table_, difference, index_, files_);
  if (unjournaled_ && (redo || lost_a_place || !contested.empty()))
    FailConflict("another writer changed the same rows");
  if (redo) {
    Discard();
    journal_.ForEach(std::bind_front(&Staging::ApplyInPieces, this));
  } else if (!contested.empty()) {
    Replay(contested);
  }
}

// Whatever row of theirs the staged changes found is gone, so only our own rows need undoing.
void Staging::Replay(std::span<const KeyHash> keys) {
  for (const std::optional<RowLocation>& place : index_.Find(keys, Index::Among::kStaged)) {
    if (place) files_.Delete(*place);
  }
  journal_.ForEach([&](const ChangeBatch& changes) {
    const std::vector<KeyHash> hashes =
        HashKeys(*changes.rows, KeyWithin(table_.schema(), *changes.rows));
    std::vector<uint32_t> rows;
    for (uint32_t row = 0; row < hashes.size(); ++row) {
      if (std::ranges::binary_search(keys, hashes[row])) rows.push_back(row);
    }
    if (!rows.empty()) ApplyInPieces(changes.Select(rows));
  });
}

void Staging::DiscardFiles() {
  files_.Unstage();
  for (const iceberg::DataFile& file : TakeFiles()) table_.store()->Delete(file.path);
}

void Staging::Discard() {
  DiscardFiles();
  tombstones_.Reset();
  awaited_ = committed_awaited_;
  passed_over_ = 0;
}

void Staging::MarkCommitted(FileSet::DeleteFiles added, const std::set<std::string>& removed) {
  files_.MarkCommitted(table_, std::move(added), removed);
  tombstones_.Reset();
  journal_.Clear();
  review_.ForEachKind(&RowMarks::Prune);
  committed_awaited_ = awaited_;
  in_progress_ = entangled_ = unjournaled_ = false;
  oldest_other_file_ = INT64_MAX;
}

int64_t Staging::oldest_file() const {
  int64_t oldest = oldest_other_file_;
  for (const iceberg::DataFile& file : staged_) oldest = std::min(oldest, MadeAt(file.path));
  for (const std::string& run : tombstones_.staged()) oldest = std::min(oldest, MadeAt(run));
  return oldest;
}

}  // namespace headwater
