#include "iceberg/summary.h"

#include <array>
#include <charconv>
#include <string>

namespace headwater::iceberg {
namespace {

struct Counter {
  int64_t FileTally::* count;
  const char* total;
  const char* added;
  const char* removed;
};

constexpr std::array<Counter, 6> kCounters = {{
    {&FileTally::data_files, "total-data-files", "added-data-files", "deleted-data-files"},
    {&FileTally::delete_files, "total-delete-files", "added-delete-files", "removed-delete-files"},
    {&FileTally::records, "total-records", "added-records", "deleted-records"},
    {&FileTally::size_bytes, "total-files-size", "added-files-size", "removed-files-size"},
    {&FileTally::position_deletes, "total-position-deletes", "added-position-deletes",
     "removed-position-deletes"},
    {&FileTally::equality_deletes, "total-equality-deletes", "added-equality-deletes",
     "removed-equality-deletes"},
}};

const char* Operation(const FileTally& added, const FileTally& removed) {
  const bool deletes_rows = added.delete_files > 0 || removed.data_files > 0;
  if (!deletes_rows && removed.delete_files == 0) return "append";
  return deletes_rows && added.data_files == 0 ? "delete" : "overwrite";
}

}  // namespace

std::optional<FileTally> FileTally::FromTotals(const Properties& summary) {
  FileTally tally;
  for (const Counter& counter : kCounters) {
    const auto found = summary.find(counter.total);
    if (found == summary.end()) return std::nullopt;
    const std::string_view text = found->second;
    if (std::from_chars(text.begin(), text.end(), tally.*counter.count).ec != std::errc()) {
      return std::nullopt;
    }
  }
  return tally;
}

void FileTally::Add(const DataFile& file) {
  size_bytes += file.vector ? file.vector->size_bytes : file.size_bytes;
  if (file.content == Content::kData) {
    ++data_files;
    records += file.record_count;
  } else {
    ++delete_files;
    (file.content == Content::kPositionDeletes ? position_deletes : equality_deletes) +=
        file.record_count;
  }
}

Properties Summarize(const FileTally& before, const FileTally& added, const FileTally& removed) {
  Properties summary = {{"operation", Operation(added, removed)}};
  for (const Counter& counter : kCounters) {
    const int64_t more = added.*counter.count;
    const int64_t fewer = removed.*counter.count;
    summary[counter.total] = std::to_string(before.*counter.count + more - fewer);
    if (more > 0) summary[counter.added] = std::to_string(more);
    if (fewer > 0) summary[counter.removed] = std::to_string(fewer);
  }
  return summary;
}

int64_t CountRows(const Snapshot& snapshot) {
  const FileTally totals = FileTally::FromTotals(snapshot.summary).value_or(FileTally());
  return totals.records - totals.position_deletes;
}

}  // namespace headwater::iceberg
