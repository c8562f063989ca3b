#include "table/index.h"

#include <arrow/record_batch.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/tiers.h"
#include "iceberg/parquet_reader.h"
#include "table/file_scan.h"
#include "table/index_merge.h"
#include "table/own_state.h"

namespace headwater {
namespace {

constexpr int64_t kRowsPerRebuiltRun = 500'000;
constexpr size_t kRunsPerMerge = 4;
constexpr size_t kPrefetchDistance = 8;

void RemoveFromCache(const std::filesystem::path& path) {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
}

using Match = Index::Match;

std::string IndexedIds(const iceberg::Table& table) {
  const auto found = table.properties().find(Index::kIndexedProperty);
  return found == table.properties().end() ? "" : found->second;
}

// The run's entries for those of `keys` that are `sought`, whether or not their rows are live.
std::vector<Match> Probe(const IndexRun& run, std::span<const std::optional<FileNumber>> files,
                         std::span<const KeyHash> keys, std::span<const uint32_t> sought,
                         bool stays_resident) {
  std::vector<Match> matches;
  const IndexEntry* released = run.entries().data();
  for (size_t i = 0; i < sought.size(); ++i) {
    if (i + 2 * kPrefetchDistance < sought.size()) {
      run.PrefetchBucket(keys[sought[i + 2 * kPrefetchDistance]]);
      run.PrefetchEntries(keys[sought[i + kPrefetchDistance]]);
    }
    const KeyHash key = keys[sought[i]];
    const std::span<const IndexEntry> near = run.Near(key);
    for (const IndexEntry& entry : near) {
      if (entry.key == key && files[entry.file]) {
        matches.push_back({{*files[entry.file], entry.row}, sought[i]});
      }
    }
    if (!stays_resident && near.data() >= released + IndexRun::kEntriesPerRelease) {
      run.Release();
      released = near.data();
    }
  }
  if (!stays_resident) run.Release();
  return matches;
}

}  // namespace

std::vector<IndexEntry> SortedEntries(std::span<const KeyHash> hashes,
                                      std::span<const RowLocation> places) {
  std::vector<IndexEntry> entries;
  entries.reserve(hashes.size());
  for (const uint32_t row : SortByHash(hashes))
    entries.push_back({hashes[row], places[row].file, places[row].row});
  return entries;
}

Index::Index(const iceberg::Table& table, const FileSet& files,
             const std::filesystem::path& cache_dir, int64_t resident_bytes)
    : Index(table, files,
            {FolderOf(table, cache_dir), KeyFields({table.schema().fields, ColumnsOf(table)}),
             [](const auto& keys) { return HashLeadingKey(*keys, keys->num_columns()); }},
            resident_bytes) {}

Index::Index(const iceberg::Table& table, const FileSet& files, Subject subject,
             int64_t resident_bytes)
    : files_(files), subject_(std::move(subject)), resident_bytes_(resident_bytes) {
  Cover(table, files.numbers());
}

std::filesystem::path Index::FolderOf(const iceberg::Table& table,
                                      const std::filesystem::path& cache_dir) {
  const std::string ids = IndexedIds(table);
  return cache_dir / PathSegment(table.uuid() + (ids.empty() ? "" : "_" + ids));
}

std::vector<int> Index::ColumnsOf(const iceberg::Table& table) {
  const Schema& schema = table.schema();
  std::vector<int> columns = schema.key;
  const std::string ids = "," + IndexedIds(table) + ",";
  for (int column = 0; schema.key.empty() && column < std::ssize(schema.fields); ++column) {
    if (ids.contains("," + std::to_string(std::to_underlying(schema.fields[column].id)) + ","))
      columns.push_back(column);
  }
  return columns;
}

void Index::Cover(const iceberg::Table& table, std::span<const FileNumber> files) {
  if (subject_.fields.empty()) return;
  std::set<FileNumber> wanted(files.begin(), files.end());
  OpenRuns(LastRollback(table), wanted);
  std::vector<FileNumber> group;
  int64_t rows = 0;
  for (const FileNumber file : wanted) {
    group.push_back(file);
    rows += files_[file].row_count;
    if (rows >= kRowsPerRebuiltRun) {
      IndexFiles(table, std::exchange(group, {}));
      rows = 0;
    }
  }
  if (!group.empty()) IndexFiles(table, group);
}

void Index::OpenRuns(int64_t last_rollback, std::set<FileNumber>& wanted) {
  unused_.clear();
  std::vector<std::shared_ptr<const IndexRun>> found;
  std::error_code no_folder;
  for (const auto& file : std::filesystem::directory_iterator(subject_.folder, no_folder)) {
    if (std::ranges::contains(runs_, file.path(),
                              [](const Run& run) { return run.stored->path(); })) {
      continue;
    }
    const bool is_run = file.path().extension() == ".run";
    // Another process may still be writing a younger one.
    if (is_run || file.last_write_time(no_folder) <
                      std::filesystem::file_time_type::clock::now() - std::chrono::hours(1)) {
      unused_.push_back(file.path());
    }
    if (!is_run) continue;
    try {
      found.push_back(std::make_shared<const IndexRun>(file.path()));
    } catch (const Error& error) {
      // Another process may have merged it away since we listed it.
      if (error.kind() != ErrorKind::kInput) continue;
      spdlog::warn("the cache file {} is damaged ({}); rebuilding it from the table",
                   file.path().string(), error.what());
      RemoveFromCache(file.path());
    }
  }
  // Largest first, so that the inputs of a merge that a crash left behind cover nothing new.
  std::ranges::sort(found, std::greater(), [](const auto& run) { return run->entries().size(); });

  for (auto& stored : found) {
    // A later merge, or one before a rollback, may have dropped rows that are live for us.
    const int64_t merged_at = stored->sequence_number();
    if (merged_at > files_.sequence_number() || merged_at < last_rollback) continue;
    Run run = Locate(std::move(stored));
    for (std::optional<FileNumber>& file : run.files) {
      if (file && wanted.erase(*file) == 0) file.reset();
    }
    if (std::ranges::none_of(run.files, &std::optional<FileNumber>::has_value)) continue;
    std::erase(unused_, run.stored->path());
    run.found = true;
    runs_.push_back(std::move(run));
  }
}

Index::Run Index::Locate(std::shared_ptr<const IndexRun> stored) const {
  Run run{.stored = std::move(stored)};
  for (const std::string_view path : run.stored->files()) run.files.push_back(files_.Find(path));
  return run;
}

void Index::Add(std::shared_ptr<const IndexRun> stored) {
  runs_.push_back(Locate(std::move(stored)));
}

void Index::IndexFiles(const iceberg::Table& table, std::span<const FileNumber> files) {
  std::vector<KeyHash> hashes;
  std::vector<RowLocation> places;
  for (uint32_t i = 0; i < files.size(); ++i) {
    const FileSet::File& file = files_[files[i]];
    const auto next = iceberg::ParquetReader(table.store(), file.path).Scan(subject_.fields);
    uint32_t row = 0;
    while (const auto batch = next()) {
      for (const KeyHash& hash : subject_.hash(batch)) {
        if (file.deleted.contains(row++)) continue;
        hashes.push_back(hash);
        places.push_back({i, row - 1});
      }
    }
  }
  WriteRun(files, SortedEntries(hashes, places));
}

void Index::WriteRun(std::span<const FileNumber> files, std::span<const IndexEntry> entries) {
  IndexRunWriter writer(subject_.folder, entries.size());
  for (const IndexEntry& entry : entries) writer.Add(entry);
  std::vector<std::string> paths;
  for (const FileNumber file : files) paths.push_back(files_[file].path);
  runs_.push_back({writer.Finish(paths, files_.sequence_number()), {files.begin(), files.end()}});
}

void Index::Add(FileNumber first, std::span<const IndexEntry> entries) {
  std::vector<FileNumber> files(files_.next_number() - first);
  std::ranges::iota(files, first);
  WriteRun(files, entries);
}

std::vector<std::optional<RowLocation>> Index::Find(std::span<const KeyHash> keys,
                                                    Among among) const {
  std::vector<std::optional<RowLocation>> found(keys.size());
  std::vector<uint32_t> sought(keys.size());
  std::ranges::iota(sought, 0);
  int64_t probed_bytes = 0;
  for (const Run& run : runs_ | std::views::reverse) {
    probed_bytes += run.stored->entries().size_bytes();
    std::vector<Match> matches =
        Probe(*run.stored, run.files, keys, sought, probed_bytes <= resident_bytes_);
    // In order, since a large table's bitmaps do not fit the processor's cache.
    std::ranges::sort(matches, {}, [](const Match& match) { return match.location.Rank(); });
    for (const auto& [location, key] : matches) {
      if (files_.IsLive(location) && (among == Among::kAll || !files_[location.file].committed))
        found[key] = location;
    }
    std::erase_if(sought, [&](uint32_t key) { return found[key].has_value(); });
  }
  return found;
}

std::vector<Match> Index::FindAll(std::span<const KeyHash> keys) const {
  return FindAll(runs_, keys);
}

std::vector<Match> Index::FindAll(std::span<const Run> runs, std::span<const KeyHash> keys) const {
  std::vector<uint32_t> sought(keys.size());
  std::ranges::iota(sought, 0);
  std::vector<Match> found;
  int64_t probed_bytes = 0;
  for (const Run& run : runs | std::views::reverse) {
    probed_bytes += run.stored->entries().size_bytes();
    std::ranges::copy_if(
        Probe(*run.stored, run.files, keys, sought, probed_bytes <= resident_bytes_),
        std::back_inserter(found),
        [this](const Match& match) { return files_.IsLive(match.location); });
  }
  return found;
}

std::optional<RowLocation> Index::FindTwin(FileNumber first) {
  const auto count = std::ranges::count_if(
      runs_, [first](const Run& run) { return !run.files.empty() && run.files.front() >= first; });
  if (count == 0) return std::nullopt;
  if (count > 1) {
    Run merged = Locate(MergeOfLast(count)());
    runs_.resize(runs_.size() - count);
    runs_.push_back(std::move(merged));
  }
  const Run& run = runs_.back();
  std::vector<KeyHash> keys;
  for (const auto some : run.stored->entries() | std::views::chunk(IndexRun::kEntriesPerRelease)) {
    keys.erase(keys.begin(), keys.end() - (keys.empty() ? 0 : 1));
    for (const IndexEntry& entry : some) {
      if (!keys.empty() && keys.back() == entry.key)
        return RowLocation{run.files[entry.file].value(), entry.row};
      keys.push_back(entry.key);
    }
    run.stored->Release();
    const std::vector<Match> older = FindAll(std::span(runs_).first(runs_.size() - 1), keys);
    if (!older.empty()) return older.front().location;
  }
  return std::nullopt;
}

void Index::RemoveUnusedRuns() {
  std::ranges::for_each(std::exchange(unused_, {}), RemoveFromCache);
}

void Index::Maintain(ThreadPool& pool, bool visiting) {
  if (IsReady(merge_)) FinishMerge();
  if (merge_.valid()) return;
  std::vector<size_t> sizes;
  sizes.reserve(runs_.size());
  for (const Run& run : runs_) {
    sizes.push_back(run.stored->entries().size());
    if (visiting && run.found) sizes.clear();
  }
  if (const size_t count = CountToMerge(sizes, kRunsPerMerge); count > 0) {
    merge_end_ = runs_.size();
    merge_begin_ = merge_end_ - count;
    merge_ = pool.Submit(MergeOfLast(count));
  }
}

std::function<std::shared_ptr<const IndexRun>()> Index::MergeOfLast(size_t count) const {
  // Only what is committed may be dropped: staged deletes can still be abandoned.
  IndexMerge merge{.sequence_number = files_.sequence_number()};
  for (const Run& run : std::span(runs_).last(count)) {
    IndexMerge::Input& input = merge.inputs.emplace_back(run.stored);
    for (const std::optional<FileNumber> number : run.files) {
      input.renumbered.emplace_back();
      if (!number || !files_.Contains(*number)) continue;
      const FileSet::File& file = files_[*number];
      input.renumbered.back() = merge.files.size();
      merge.files.push_back(file.path);
      merge.deleted.push_back(file.deleted - file.staged_deletes);
    }
  }
  return [merge = std::move(merge), folder = subject_.folder]() mutable {
    // The future keeps the task alive, and must not keep the inputs mapped.
    const IndexMerge taken = std::move(merge);
    auto merged = taken.Run(folder);
    for (const IndexMerge::Input& input : taken.inputs) RemoveFromCache(input.run->path());
    return merged;
  };
}

void Index::FinishMerge() {
  Run merged = Locate(merge_.get());
  runs_.erase(runs_.begin() + merge_begin_ + 1, runs_.begin() + merge_end_);
  runs_[merge_begin_] = std::move(merged);
}

}  // namespace headwater
