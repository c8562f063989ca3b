#pragma once

#include <cstdint>
#include <memory>

#include "sync/host_link.h"
#include "sync/seat.h"

namespace headwater {

// Starts the reads of one connection to a host, as far as its workers and its rate allow.
//
// No read begins until every transaction that was running at the first one has ended. Such a
// transaction may have changed a table before it was published, or may have been applied by an
// earlier connection while not yet visible; the stream will not bring it, so every read must see
// it.
class HostReads {
 public:
  // The arguments must outlive it.
  HostReads(const SourceSpec& spec, const SyncMemory& memory, HostLink& link, Seats& seats)
      : spec_(spec), memory_(memory), link_(link), seats_(seats) {}

  // How many reads all the hosts of a source may have at once.
  static size_t MaxForSource(const SourceSpec& spec);

  size_t outstanding() const;

  // `latest` is the newest view of the source. Returns how many it started, of at most `allowed`.
  size_t Start(size_t allowed, const std::shared_ptr<const ReadView>& latest);

 private:
  enum class Barrier { kAhead, kAwaited, kPassed };

  bool PassBarrier();
  int64_t ChunkBytes() const;
  void Run(TableHandle handle, Seat& seat, Read read, int64_t chunk_bytes);
  void Charge(int64_t bytes);

  const SourceSpec& spec_;
  const SyncMemory& memory_;
  HostLink& link_;
  Seats& seats_;
  Barrier barrier_ = Barrier::kAhead;
  Timestamp paid_until_;
  std::optional<Timestamp> last_read_at_;
};

}  // namespace headwater
