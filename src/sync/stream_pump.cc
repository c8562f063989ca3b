#include "sync/stream_pump.h"

#include <utility>

namespace headwater {
namespace {

int64_t BytesOf(const Delivery& delivery) {
  int64_t bytes = sizeof delivery;
  for (const TableChanges& changes : delivery.tables) {
    bytes += changes.batch.bytes() + std::span(changes.transactions).size_bytes();
  }
  return bytes;
}

}  // namespace

StreamPump::StreamPump(std::unique_ptr<ChangeStream> stream, MemoryBudget& budget,
                       Duration read_wait, OnDelivery on_delivery, OnFailure on_failure)
    : stream_(std::move(stream)),
      budget_(budget),
      read_wait_(read_wait),
      on_delivery_(std::move(on_delivery)),
      on_failure_(std::move(on_failure)),
      thread_(std::bind_front(&StreamPump::Pump, this)) {}

void StreamPump::Pump(const std::stop_token& stop) {
  try {
    while (!stop.stop_requested()) {
      if (!reading_ || budget_.full()) {
        stream_->KeepAlive();
        std::this_thread::sleep_for(read_wait_ / 5);
      } else if (std::optional<Delivery> delivery = stream_->Next(read_wait_)) {
        MemoryBudget::Lease lease = budget_.Take(BytesOf(*delivery));
        on_delivery_(std::move(*delivery), std::move(lease));
      }
    }
  } catch (const std::exception& error) {
    on_failure_(Error::From(error));
  }
}

void StreamPump::Close() {
  thread_.request_stop();
  thread_.join();
  stream_->Close();
}

}  // namespace headwater
