#include "sync/copy_plan.h"

#include <algorithm>
#include <utility>

namespace headwater {
namespace {

std::vector<CopyRange> Subtract(std::span<const CopyRange> ranges, const CopyRange& cut) {
  std::vector<CopyRange> left;
  for (const CopyRange& range : ranges) {
    if (range.part != cut.part) {
      left.push_back(range);
      continue;
    }
    if (range.is_keyed()) continue;
    CopyRange before = range;
    CopyRange after = range;
    before.end = std::min(range.end, cut.begin);
    after.begin = std::max(range.begin, cut.end);
    if (before.begin < before.end) left.push_back(std::move(before));
    if (after.begin < after.end) left.push_back(std::move(after));
  }
  return left;
}

int64_t BytesIn(std::span<const CopyRange> ranges) {
  int64_t bytes = 0;
  for (const CopyRange& range : ranges) bytes += (range.end - range.begin) * range.bytes_per_unit;
  return bytes;
}

}  // namespace

void CopyPlan::Start(std::vector<CopyRange> ranges) {
  total_bytes = BytesIn(ranges);
  remaining = std::move(ranges);
}

void CopyPlan::MarkCopied(const CopyRange& range) {
  if (!range.is_keyed()) {
    remaining = Subtract(*remaining, range);
    return;
  }
  CopyRange& rest = *std::ranges::find(*remaining, range.part, &CopyRange::part);
  rest.keys = range.keys;
  rest.begin = std::min(range.end, rest.end - 1);
}

std::optional<CopyRange> CopyPlan::Next(std::span<const CopyRange> taken, int64_t bytes) const {
  std::vector<CopyRange> free = *remaining;
  for (const CopyRange& range : taken) free = Subtract(free, range);
  if (free.empty()) return std::nullopt;
  CopyRange& next = free.front();
  if (next.is_keyed()) return next;
  next.end = std::min(next.end, next.begin + std::max<int64_t>(1, bytes / next.bytes_per_unit));
  return next;
}

double CopyPlan::fraction() const {
  if (!remaining) return 0;
  if (remaining->empty()) return 1;
  return 1 - static_cast<double>(BytesIn(*remaining)) / static_cast<double>(total_bytes);
}

}  // namespace headwater
