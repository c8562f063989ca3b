#include "table/contest.h"

#include <algorithm>
#include <ranges>

#include "table/file_scan.h"

namespace headwater {

std::vector<KeyHash> Contest(const iceberg::Table& table, const FileSet::Difference& difference,
                             const Index& index, FileSet& files) {
  const auto visit = [&](const FileSet::File& file, const roaring::Roaring& rows,
                         const auto& take) {
    VisitVersions(table.store(), table.schema(), file, rows, take);
  };
  std::vector<KeyHash> contested;
  for (const auto& [number, rows] : difference.also_deleted) {
    visit(files[number], rows, [&](const RowVersion& row) { contested.push_back(row.key); });
  }
  std::vector<RowVersion> lost;
  for (const FileSet::File& file : difference.removed) {
    visit(file, file.staged_deletes, [&](const RowVersion& row) { lost.push_back(row); });
  }
  std::ranges::sort(lost, {}, &RowVersion::key);

  std::vector<bool> moved(lost.size());
  for (const FileNumber number : difference.added) {
    std::vector<KeyHash> others;
    visit(files[number], files[number].LiveRows(), [&](const RowVersion& row) {
      const auto old = std::ranges::lower_bound(lost, row.key, {}, &RowVersion::key);
      if (old == lost.end() || !old->IsSurely(row)) {
        others.push_back(row.key);
        return;
      }
      files.Delete({number, row.row});
      moved[old - lost.begin()] = true;
    });
    std::ranges::sort(others);
    const auto ours = index.Find(others, Index::Among::kStaged);
    for (const auto& [key, place] : std::views::zip(others, ours)) {
      if (place) contested.push_back(key);
    }
  }
  for (size_t at = 0; at < lost.size(); ++at) {
    if (!moved[at]) contested.push_back(lost[at].key);
  }
  std::ranges::sort(contested);
  contested.erase(std::ranges::unique(contested).begin(), contested.end());
  return contested;
}

}  // namespace headwater
