#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "base/memory_budget.h"
#include "model/change_stream.h"

namespace headwater {

// Reads a stream on a thread of its own while the budget has room, and keeps it alive while not.
class StreamPump {
 public:
  // These are called on the pump's thread. The lease covers the delivery, and after a failure
  // nothing more comes.
  using OnDelivery = std::function<void(Delivery, MemoryBudget::Lease)>;
  using OnFailure = std::function<void(const Error&)>;

  // It gathers for `read_wait` before it hands over a delivery that is not full.
  StreamPump(std::unique_ptr<ChangeStream> stream, MemoryBudget& budget, Duration read_wait,
             OnDelivery on_delivery, OnFailure on_failure);

  // From now on it only keeps the stream alive.
  void StopReading() { reading_ = false; }

  void Acknowledge(const LogPosition& durable) { stream_->Acknowledge(durable); }

  // Ends the thread, and the stream in good order.
  void Close();

 private:
  void Pump(const std::stop_token& stop);

  std::unique_ptr<ChangeStream> stream_;
  MemoryBudget& budget_;
  Duration read_wait_;
  OnDelivery on_delivery_;
  OnFailure on_failure_;
  std::atomic<bool> reading_ = true;
  std::jthread thread_;
};

}  // namespace headwater
