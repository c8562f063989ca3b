#include "table/row_fetcher.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <numeric>
#include <ranges>

#include "base/arrow_status.h"
#include "base/parallel.h"
#include "base/random.h"
#include "model/columns.h"

namespace headwater {
namespace {

// A footer takes most of a kilobyte for each column.
constexpr size_t kMaxReaders = 512;
constexpr size_t kMaxColumns = 64 * 1024;

constexpr size_t kMinRowsPerThread = 128;

}  // namespace

const iceberg::ParquetReader& RowFetcher::Open(FileNumber file) {
  if (const auto found = readers_.find(file); found != readers_.end()) return found->second;
  std::erase_if(readers_, [this](const auto& reader) { return !files_.Contains(reader.first); });
  const iceberg::ParquetReader opened(store_, files_[file].path);
  while (!readers_.empty() && (readers_.size() >= kMaxReaders ||
                               readers_.size() * opened.column_count() > kMaxColumns)) {
    // Fetches sweep the files in order, which is the worst case for evicting the least recent.
    readers_.erase(std::next(readers_.begin(), RandomId() % std::ssize(readers_)));
  }
  return readers_.emplace(file, opened).first->second;
}

std::shared_ptr<arrow::RecordBatch> RowFetcher::Fetch(std::span<const Field> fields,
                                                      std::span<const RowLocation> locations,
                                                      int64_t max_bytes) {
  if (locations.empty()) {
    return Ok(arrow::RecordBatch::MakeEmpty(ToArrow(Schema{{fields.begin(), fields.end()}})));
  }
  std::vector<uint32_t> order(locations.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t i) { return locations[i]; });

  const auto same_file = [&](uint32_t a, uint32_t b) {
    return locations[a].file == locations[b].file;
  };
  const auto groups = order | std::views::chunk_by(same_file) | std::ranges::to<std::vector>();
  arrow::RecordBatchVector parts(groups.size());
  std::atomic<size_t> next = 0;
  std::atomic<int64_t> room = max_bytes;
  std::mutex mutex;
  const size_t shares = std::min(groups.size(), 1 + locations.size() / kMinRowsPerThread);
  OnThreads(std::min(static_cast<int>(shares), ParallelThreads()), [&](int) {
    for (size_t at = next++; at < groups.size() && room >= 0; at = next++) {
      std::vector<uint32_t> rows;
      for (const uint32_t i : groups[at]) rows.push_back(locations[i].row);
      std::unique_lock lock(mutex);
      const iceberg::ParquetReader reader = Open(locations[groups[at].front()].file);
      lock.unlock();
      parts[at] = reader.Fetch(fields, rows);
      room -= BytesOf(*parts[at]);
    }
  });
  if (room < 0) return nullptr;
  if (std::ranges::is_sorted(order)) return Concatenate(parts);

  std::vector<uint32_t> place(order.size());
  for (uint32_t i = 0; i < order.size(); ++i) place[order[i]] = i;
  return Take(Concatenate(parts), place);
}

}  // namespace headwater
