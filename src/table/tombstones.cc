#include "table/tombstones.h"

#include <arrow/io/interfaces.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <format>
#include <limits>
#include <ranges>
#include <tuple>

#include "base/arrow_status.h"
#include "base/tiers.h"
#include "iceberg/catalog.h"
#include "iceberg/damage.h"
#include "iceberg/value.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using Entry = Tombstones::Entry;

constexpr uint64_t kVersion = 1;
constexpr size_t kEntriesPerPage = 128;
constexpr size_t kRunsPerMerge = 4;

// A merge happens in memory, so a run this long is left alone until it expires.
constexpr size_t kFullRun = 250'000;

static_assert(sizeof(Entry) == 32);

std::string Checksum(std::string_view bytes) {
  return iceberg::ToBytes(XXH3_64bits_withSeed(bytes.data(), bytes.size(), kVersion));
}

}  // namespace

std::vector<std::string> Tombstones::RunsOf(const iceberg::Table& table,
                                            const iceberg::Snapshot* snapshot,
                                            const char* summary_key) {
  std::vector<std::string> runs;
  if (snapshot == nullptr || !snapshot->summary.contains(summary_key)) return runs;
  for (const auto name : snapshot->summary.at(summary_key) | std::views::split(',')) {
    runs.push_back(
        std::format("{}/{}", table.catalog()->side_folder().location, std::string_view(name)));
  }
  return runs;
}

void Tombstones::Reset() {
  runs_ = committed_ = RunsOf(table_, LatestOwnSnapshot(table_), summary_key_);
  staged_.clear();
  std::erase_if(fences_,
                [this](const auto& run) { return !std::ranges::contains(runs_, run.first); });
}

bool Tombstones::AreOutdated() const {
  return committed_ != RunsOf(table_, LatestOwnSnapshot(table_), summary_key_);
}

void Tombstones::Describe(iceberg::Properties& state) const {
  std::string names;
  for (const std::string& run : runs_) {
    if (MadeAt(run) < ToMillis(Now() - horizon_)) continue;
    names.append(names.empty() ? "" : ",").append(run.substr(run.rfind('/') + 1));
  }
  state.erase(summary_key_);
  if (!names.empty()) state[summary_key_] = names;
}

std::vector<Entry> Tombstones::Read(const std::string& run) const {
  const std::string bytes = table_.catalog()->side_folder().store->Get(run).value_or("");
  std::vector<Entry> entries(bytes.size() / sizeof(Entry));
  const std::string_view body(bytes.data(), entries.size() * sizeof(Entry));
  if (entries.empty() || bytes.substr(body.size()) != Checksum(body)) {
    throw iceberg::DamagedMetadata(run, "it is missing, or fails its checksum");
  }
  std::memcpy(entries.data(), body.data(), body.size());
  return entries;
}

std::vector<Entry> Tombstones::ReadAll() const {
  std::vector<Entry> all;
  for (const std::string& run : runs_) std::ranges::copy(Read(run), std::back_inserter(all));
  return all;
}

const std::vector<KeyHash>& Tombstones::FencesOf(const std::string& run) const {
  if (!fences_.contains(run)) {
    std::vector<KeyHash> fences;
    for (const Entry& entry : Read(run) | std::views::stride(kEntriesPerPage))
      fences.push_back(entry.key);
    fences_[run] = std::move(fences);
  }
  return fences_.at(run);
}

std::vector<int64_t> Tombstones::Find(std::span<const KeyHash> keys) const {
  std::vector<int64_t> orders(keys.size(), std::numeric_limits<int64_t>::min());
  if (keys.empty()) return orders;
  for (const std::string& run : runs_) {
    const std::vector<KeyHash>& fences = FencesOf(run);
    const auto file = table_.catalog()->side_folder().store->Open(run);
    std::vector<Entry> page;
    auto page_end = fences.begin();
    for (const auto& [key, order] : std::views::zip(keys, orders)) {
      if (const auto end = std::upper_bound(page_end, fences.end(), key); end != page_end) {
        page_end = end;
        constexpr int64_t kPageBytes = kEntriesPerPage * sizeof(Entry);
        page.resize(kEntriesPerPage);
        page.resize(
            Ok(file->ReadAt((end - fences.begin() - 1) * kPageBytes, kPageBytes, page.data())) /
            sizeof(Entry));
      }
      const auto found = std::ranges::lower_bound(page, key, {}, &Entry::key);
      if (found != page.end() && found->key == key) order = std::max(order, found->order);
    }
  }
  return orders;
}

void Tombstones::Add(std::span<const Entry> entries) {
  if (entries.empty()) return;
  std::vector<size_t> sizes;
  for (const std::string& run : runs_) {
    sizes.push_back(FencesOf(run).size() * kEntriesPerPage);
    if (sizes.back() >= kFullRun) sizes.clear();
  }
  sizes.push_back(std::max(entries.size(), kEntriesPerPage));

  std::vector<Entry> merged(entries.begin(), entries.end());
  for (size_t count = CountToMerge(sizes, kRunsPerMerge); count > 1; --count) {
    std::ranges::copy_if(
        Read(runs_.back()), std::back_inserter(merged),
        [oldest = Now() - horizon_](const Entry& entry) { return entry.added_at >= oldest; });
    runs_.pop_back();
  }
  std::ranges::sort(merged, [](const Entry& a, const Entry& b) {
    return std::tie(a.key, b.order, b.added_at) < std::tie(b.key, a.order, a.added_at);
  });
  merged.erase(std::ranges::unique(merged, {}, &Entry::key).begin(), merged.end());

  std::string bytes(reinterpret_cast<const char*>(merged.data()), merged.size() * sizeof(Entry));
  bytes += Checksum(bytes);
  runs_.push_back(
      std::format("{}/{}", table_.catalog()->side_folder().location, NewFileName(".deletes")));
  staged_.push_back(runs_.back());
  table_.catalog()->side_folder().store->Put(runs_.back(), bytes);
}

}  // namespace headwater
