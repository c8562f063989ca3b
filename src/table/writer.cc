#include "table/writer.h"

#include <arrow/array.h>
#include <spdlog/spdlog.h>

#include <format>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "table/fold.h"
#include "table/merge.h"

namespace headwater {
namespace {

// The tag keeps our latest snapshot through another engine's expiry.
constexpr const char* kTag = "headwater";
constexpr const char* kVersionKey = "headwater.version";
constexpr const char* kVersion = "1";
constexpr const char* kAwaitedKey = "headwater.awaited-keys";

}  // namespace

Schema StoredSchema(Schema columns) {
  columns.fields.push_back({.name = "_written_at", .type = {TypeKind::kTimestampTz}});
  return iceberg::AssignFieldIds(std::move(columns));
}

const iceberg::Snapshot* LatestOwnSnapshot(const iceberg::Table& table) {
  const iceberg::Snapshot* snapshot = table.current();
  while (snapshot != nullptr && !snapshot->summary.contains(kVersionKey)) {
    if (!snapshot->parent) return nullptr;
    snapshot = table.Find(*snapshot->parent);
    if (snapshot == nullptr) return table.FindTag(kTag);
  }
  if (snapshot != nullptr && snapshot->summary.at(kVersionKey) != kVersion) {
    throw Error(ErrorKind::kInput, "a later release wrote its last snapshot", "Upgrade Headwater.");
  }
  return snapshot;
}

TableWriter::TableWriter(iceberg::Table table, const WriterOptions& options, ThreadPool& pool)
    : table_(std::move(table)),
      file_options_(options.files),
      pool_(pool),
      files_(table_),
      index_(table_, files_, options.cache_dir, options.resident_index_bytes),
      fetcher_(table_.store(), files_) {
  table_.RepairHint();
  index_.RemoveUnusedRuns();
  const iceberg::Snapshot* own = LatestOwnSnapshot(table_);
  if (own != nullptr && own->summary.contains(kAwaitedKey)) {
    awaited_file_ = own->summary.at(kAwaitedKey);
    awaited_ = LoadAwaitedKeys(*table_.store(), awaited_file_);
  }
}

TableWriter::~TableWriter() {
  try {
    for (const iceberg::DataFile& file : staged_.added) table_.store()->Delete(file.path);
  } catch (const Error& error) {
    spdlog::debug("left a file that no snapshot uses: {}", error.what());
  }
}

void TableWriter::Truncate() {
  std::set<std::string> removed = files_.RemoveAll();
  for (const iceberg::DataFile& file : std::exchange(staged_.added, {})) {
    removed.erase(file.path);
    table_.store()->Delete(file.path);
  }
  staged_.removed.merge(removed);
  awaited_.clear();
}

void TableWriter::Stage(const ChangeBatch& changes) {
  if (changes.size() == 0) return;
  const Fold fold = FoldByKey(changes, table_.schema().key);
  if (fold.truncated) Truncate();
  const auto stored = index_.Find(fold.keys);
  const Merge merge(changes, fold, stored, awaited_);

  const FileNumber first_file = files_.size();
  std::vector<std::optional<RowLocation>> placed(fold.keys.size());
  DataFileWriter output(table_, file_options_, [&](iceberg::DataFile file, auto keys) {
    const FileNumber number = files_.Add(staged_.added.emplace_back(std::move(file)));
    for (uint32_t row = 0; row < keys.size(); ++row) placed[keys[row]] = {number, row};
  });
  merge.YieldRows(table_.schema(), fetcher_, std::bind_front(&DataFileWriter::Add, &output));
  output.Flush();

  for (const uint32_t key : merge.settled()) {
    if (stored[key]) files_.Delete(*stored[key]);
    if (!awaited_.empty()) awaited_.erase(fold.keys[key]);
  }
  for (const uint32_t key : merge.unsettled()) {
    const uint32_t row = fold.last[key];
    Assert(changes.source_keys && changes.source_keys->IsValid(row), "a patch has a source key");
    awaited_[fold.keys[key]] = changes.source_keys->GetString(row);
  }

  std::vector<IndexEntry> entries;
  entries.reserve(placed.size());
  for (const auto& [key, place] : std::views::zip(fold.keys, placed)) {
    if (place) entries.push_back({key, place->file - first_file, place->row});
  }
  if (!entries.empty()) index_.Add(first_file, entries);
  index_.Maintain(pool_);
}

void TableWriter::AbandonAwaited() {
  const auto keys = std::exchange(awaited_, {}) | std::views::keys | std::ranges::to<std::vector>();
  for (const std::optional<RowLocation>& location : index_.Find(keys)) {
    if (location) files_.Delete(*location);
  }
}

void TableWriter::Commit(iceberg::Properties summary) {
  WriteStagedDeletes(table_, files_, file_options_.compression, staged_.added);
  std::string awaited_file;
  if (!awaited_.empty()) {
    awaited_file = std::format("{}/metadata/{}.awaited", table_.location(), RandomUuid());
    SaveAwaitedKeys(*table_.store(), awaited_file, awaited_);
    summary[kAwaitedKey] = awaited_file;
  }
  summary[kVersionKey] = kVersion;

  // From here on the files may be live whatever the outcome seems, unless it is a conflict.
  iceberg::SnapshotUpdate update = std::exchange(staged_, {});
  update.summary = std::move(summary);
  update.tag = kTag;
  try {
    table_.Commit(update);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kConflict) staged_ = std::move(update);
    throw;
  }
  files_.MarkCommitted(table_, update.added);

  // It may hold the keys of rows that turned out not to belong in the table.
  std::swap(awaited_file, awaited_file_);
  if (!awaited_file.empty()) table_.store()->Delete(awaited_file);
}

}  // namespace headwater
