#include "sync/table_reads.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace headwater {
namespace {

constexpr int64_t kMaxKeysPerRead = 1000;
constexpr Duration kRetryPause = std::chrono::milliseconds(100);

}  // namespace

void Read::Run(SourceReader& reader, TableHandle table, int64_t max_bytes) {
  if (kind == Kind::kPlan) {
    // A first plan has waited for its host's barrier.
    if (plan_number > 0) reader.AwaitRunningTransactions();
    plan = reader.PlanCopy(table);
    if (plan.empty()) end = reader.LogEnd();
  } else if (kind == Kind::kKeys) {
    PrefixChunk read = reader.ReadKeys(table, keys, max_bytes);
    chunk = std::move(read.chunk);
    keys.resize(read.length);
  } else if (auto found = reader.ReadRange(table, range, max_bytes)) {
    chunk = std::move(found->chunk);
    range.end = range.begin + found->length;
    range.keys = std::move(found->rest);
  }
}

bool TableReads::Has(Read::Kind kind) const {
  return std::ranges::any_of(reads_, [&](const auto& held) { return held.read.kind == kind; });
}

bool TableReads::rereading() const { return !keys_.empty() || Has(Read::Kind::kKeys); }

std::optional<Read> TableReads::Choose(const CopyPlan& plan, int64_t chunk_bytes) {
  if (!keys_.empty() && !Has(Read::Kind::kKeys)) {
    const int64_t fitting = std::clamp<int64_t>(chunk_bytes / bytes_per_key_, 1, kMaxKeysPerRead);
    const auto first = keys_.end() - std::min(fitting, std::ssize(keys_));
    Read read{.kind = Read::Kind::kKeys, .keys = {first, keys_.end()}};
    keys_.erase(first, keys_.end());
    return read;
  }
  if (!plan.remaining) {
    if (Has(Read::Kind::kPlan)) return std::nullopt;
    return Read{.kind = Read::Kind::kPlan};
  }
  if (plan.done()) return std::nullopt;
  std::vector<CopyRange> taken;
  for (const Outstanding& held : reads_) taken.push_back(held.read.range);
  return plan.Next(taken, chunk_bytes).transform([](CopyRange range) {
    return Read{.kind = Read::Kind::kRange, .range = std::move(range)};
  });
}

std::optional<Read> TableReads::Start(const CopyPlan& plan, int64_t chunk_bytes,
                                      std::shared_ptr<const ReadView> floor) {
  if (Now() < paused_until_) return std::nullopt;
  std::optional<Read> read = Choose(plan, chunk_bytes);
  if (read) {
    read->id = next_id_++;
    read->plan_number = plan.number;
    reads_.push_back({*read, read->kind == Read::Kind::kPlan ? nullptr : std::move(floor)});
  }
  return read;
}

void TableReads::Finish(Read read) {
  if (read.kind == Read::Kind::kKeys) {
    bytes_per_key_ = read.chunk->rows.bytes() / std::ssize(read.keys) + 1;
  }
  const auto held = std::ranges::find(reads_, read.id, [](const auto& h) { return h.read.id; });
  std::ranges::move(held->read.keys | std::views::drop(read.keys.size()),
                    std::back_inserter(keys_));
  held->read = std::move(read);
  held->finished = true;
}

std::optional<Read> TableReads::TakeReady(const LogPosition& reached) {
  reads_.remove_if([this](Outstanding& held) {
    const bool is_void = held.finished && held.read.chunk && !held.floor;
    if (is_void) Retry(std::move(held.read));
    return is_void;
  });
  const auto ready = std::ranges::find_if(reads_, [&](const Outstanding& held) {
    return held.finished && (held.read.chunk ? held.read.chunk->end : held.read.end) <= reached;
  });
  if (ready == reads_.end()) return std::nullopt;
  Read read = std::move(ready->read);
  reads_.erase(ready);
  return read;
}

const ReadView* TableReads::floor() const {
  const auto oldest = std::ranges::find_if(reads_, [](const auto& held) { return !!held.floor; });
  return oldest == reads_.end() ? nullptr : oldest->floor.get();
}

void TableReads::VoidAll() {
  for (Outstanding& held : reads_) held.floor.reset();
}

void TableReads::Retry(Read read) {
  std::ranges::move(read.keys, std::back_inserter(keys_));
  paused_until_ = Now() + kRetryPause;
}

}  // namespace headwater
