#include "sync/host_reads.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/faults.h"

namespace headwater {
namespace {

// Reads beyond the workers keep them busy while finished ones wait for the stream.
constexpr size_t kReadsAhead = 2;
constexpr size_t kHostsReadAtOnce = 4;
constexpr Duration kIdleReadersKept = std::chrono::seconds(2);

// Under a rate limit, a chunk is at most this part of a second's worth.
constexpr int64_t kChunksPerSecond = 4;

}  // namespace

size_t HostReads::MaxForSource(const SourceSpec& spec) {
  return (spec.copy_workers + kReadsAhead) * std::min(spec.hosts.size(), kHostsReadAtOnce);
}

size_t HostReads::outstanding() const {
  size_t count = 0;
  for (const Seat& seat : seats_ | std::views::values) {
    if (seat.follower() != nullptr) count += seat.follower()->outstanding_reads();
  }
  return count;
}

int64_t HostReads::ChunkBytes() const {
  const int64_t bytes =
      std::min<int64_t>(spec_.copy_chunk_bytes, memory_.read_bytes / MaxForSource(spec_));
  const auto& rate = spec_.copy_bytes_per_second;
  return rate ? std::min(bytes, *rate / kChunksPerSecond) : bytes;
}

// Tables are copied one after another, so that each becomes live as early as it can.
size_t HostReads::Start(size_t allowed, const std::shared_ptr<const ReadView>& latest) {
  const size_t before = outstanding();
  const size_t most = spec_.copy_workers + kReadsAhead;
  allowed = std::min(allowed, most - std::min(most, before));
  size_t started = 0;
  for (auto& [handle, seat] : seats_) {
    ShardFollower* const follower = seat.follower();
    if (follower == nullptr || !follower->WantsReads()) continue;
    last_read_at_ = Now();
    for (; started < allowed && Now() >= paid_until_ && !memory_.queued.full() && PassBarrier();
         ++started) {
      std::optional<Read> read;
      seat.With([&](ShardFollower&) { read = follower->StartRead(ChunkBytes(), latest); });
      if (!read) break;
      Run(handle, seat, *std::move(read), ChunkBytes());
    }
    if (started == allowed) break;
  }
  if (last_read_at_ && Now() > *last_read_at_ + kIdleReadersKept) {
    link_.CloseIdleReaders();
    last_read_at_.reset();
  }
  return started;
}

bool HostReads::PassBarrier() {
  if (barrier_ == Barrier::kAhead) {
    barrier_ = Barrier::kAwaited;
    link_.Read(
        [](SourceReader& reader) {
          reader.AwaitRunningTransactions();
          return Barrier::kPassed;
        },
        [this](Barrier passed) { barrier_ = passed; }, {});
  }
  return barrier_ == Barrier::kPassed;
}

// A read is charged in advance for what it may bring, and set right when it has.
void HostReads::Run(TableHandle handle, Seat& seat, Read read, int64_t chunk_bytes) {
  const bool has_rows = read.kind != Read::Kind::kPlan;
  const int64_t estimate = read.kind == Read::Kind::kRange ? chunk_bytes : 0;
  paid_until_ = std::max(paid_until_, Now());
  Charge(estimate);
  link_.Read(
      [handle, read = std::move(read), chunk_bytes, has_rows,
       &name = seat.mirror.spec().name](SourceReader& reader) mutable {
        if (has_rows) FaultPoint("copy.read", name);
        read.Run(reader, handle, chunk_bytes);
        if (has_rows) FaultPoint("copy.chunk", name);
        return std::move(read);
      },
      [this, &seat, estimate](Read finished) {
        Charge((finished.chunk ? finished.chunk->rows.bytes() : 0) - estimate);
        seat.With([&](ShardFollower& follower) { follower.FinishRead(std::move(finished)); });
      },
      [&seat](const Error& error) { seat.With([&](ShardFollower&) { throw Error(error); }); });
}

void HostReads::Charge(int64_t bytes) {
  if (const auto& rate = spec_.copy_bytes_per_second)
    paid_until_ += Duration(std::chrono::seconds(bytes)) / *rate;
}

}  // namespace headwater
