#include "table/compaction_plan.h"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

#include "base/tiers.h"

namespace headwater {
namespace {

constexpr size_t kFilesPerMerge = 8;
constexpr size_t kFilesPerQuietMerge = 4;
constexpr Duration kQuietAfter = std::chrono::minutes(10);
constexpr int64_t kLivePerDeleted = 6;
constexpr int64_t kFullFilesPerPlan = 4;
constexpr size_t kMaxFilesPerPlan = 2000;

using Files = std::vector<const FileFacts*>;

int64_t Sum(const Files& files, int64_t FileFacts::* bytes) {
  int64_t sum = 0;
  for (const FileFacts* file : files) sum += file->*bytes;
  return sum;
}

bool IsSmall(const FileFacts& file, int64_t max_bytes) { return file.live_bytes < max_bytes / 2; }

// Takes out the files whose rewriting brings a partition's deleted rows within its allowance. A
// file that lost its rows quickly will soon have lost more, and is cheaper to rewrite then; so the
// share that a file has lost is weighed by how long that took. Time before the writer began does
// not count, or a backlog would have every old file rewritten first.
Files TakeWasteful(Files& files, int64_t max_bytes, Duration writing_for) {
  int64_t excess = Sum(files, &FileFacts::deleted_bytes) -
                   std::max(Sum(files, &FileFacts::live_bytes) / kLivePerDeleted, max_bytes / 8);
  if (excess <= 0) return {};
  std::ranges::stable_sort(files, {}, [&](const FileFacts* file) {
    return static_cast<double>(file->deleted_bytes) / static_cast<double>(file->live_bytes + 1) *
           static_cast<double>(std::max<int64_t>(std::min(file->age, writing_for).count(), 1));
  });
  Files taken;
  for (; excess > 0; files.pop_back()) {
    taken.push_back(files.back());
    excess -= files.back()->deleted_bytes;
  }
  return taken;
}

// Groups neighbours in age, and leaves out a group that would change nothing.
std::vector<Files> Pack(Files files, int64_t max_bytes) {
  std::ranges::stable_sort(files, std::greater(), &FileFacts::age);
  std::vector<Files> groups;
  int64_t bytes = 0;
  for (const FileFacts* file : files) {
    if (groups.empty() || bytes + file->live_bytes > max_bytes ||
        groups.back().size() == kMaxFilesPerPlan) {
      groups.emplace_back();
      bytes = 0;
    }
    groups.back().push_back(file);
    bytes += file->live_bytes;
  }
  std::erase_if(groups, [](const Files& group) {
    return group.size() == 1 && group.front()->deleted_bytes == 0;
  });
  return groups;
}

// `choose` narrows each partition's files to those that are to be rewritten.
std::vector<FileGroup> Plan(std::span<const FileFacts> files, int64_t max_bytes,
                            const std::function<Files(const Files&)>& choose) {
  std::map<iceberg::Partition, Files> partitions;
  for (const FileFacts& file : files) partitions[file.partition].push_back(&file);
  std::vector<Files> groups;
  for (const Files& partition : partitions | std::views::values) {
    std::ranges::move(Pack(choose(partition), max_bytes), std::back_inserter(groups));
  }
  // A file costs its readers about as much as a sixteenth of a full one does.
  std::ranges::stable_sort(groups, std::greater(), [&](const Files& group) {
    const int64_t gain =
        (std::ssize(group) - 1) * max_bytes / 16 + Sum(group, &FileFacts::deleted_bytes);
    return static_cast<double>(gain) / static_cast<double>(Sum(group, &FileFacts::live_bytes) + 1);
  });

  std::vector<FileGroup> plan;
  int64_t bytes = 0;
  size_t count = 0;
  for (const Files& group : groups) {
    bytes += Sum(group, &FileFacts::live_bytes);
    count += group.size();
    if (!plan.empty() && (bytes > kFullFilesPerPlan * max_bytes || count > kMaxFilesPerPlan)) break;
    plan.push_back(group | std::views::transform(&FileFacts::number) |
                   std::ranges::to<FileGroup>());
  }
  return plan;
}

}  // namespace

std::vector<FileGroup> PlanUpkeep(std::span<const FileFacts> files, int64_t max_bytes,
                                  Duration purge_after, Duration writing_for) {
  return Plan(files, max_bytes, [&](Files partition) {
    const bool quiet = std::ranges::min(partition, {}, &FileFacts::age)->age >= kQuietAfter;
    Files chosen = TakeWasteful(partition, max_bytes, writing_for);
    Files small;
    for (const FileFacts* file : partition) {
      if (file->deleted_bytes > 0 && file->age >= purge_after) {
        chosen.push_back(file);
      } else if (quiet ? IsSmall(*file, max_bytes)
                       : file->live_bytes + file->deleted_bytes < max_bytes / 4) {
        small.push_back(file);
      }
    }
    std::ranges::stable_sort(small, std::greater(), &FileFacts::live_bytes);
    const auto sizes = small | std::views::transform(&FileFacts::live_bytes) |
                       std::ranges::to<std::vector<size_t>>();
    const size_t count = CountToMerge(sizes, quiet ? kFilesPerQuietMerge : kFilesPerMerge);
    chosen.insert(chosen.end(), small.end() - static_cast<ptrdiff_t>(count), small.end());
    return chosen;
  });
}

std::vector<FileGroup> PlanThorough(std::span<const FileFacts> files, int64_t max_bytes) {
  return Plan(files, max_bytes, [&](Files partition) {
    std::erase_if(partition, [&](const FileFacts* file) {
      return file->deleted_bytes == 0 && !IsSmall(*file, max_bytes);
    });
    return partition;
  });
}

}  // namespace headwater
