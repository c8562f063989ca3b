#include "sync/host_link.h"

#include "sync/enrolment.h"

namespace headwater {

void HostLink::Connections::Connect(const HostSpec& spec) {
  source = spec.connect(cancel.get_token());
  readers.emplace(*source);
}

void HostLink::Stream(OpenStream open_stream, MemoryBudget& budget, Duration read_wait,
                      std::function<void(Delivery)> on_delivery) {
  StreamPump::OnDelivery deliver = [this, take = Guarded(std::move(on_delivery))](
                                       Delivery delivery, MemoryBudget::Lease lease) {
    tasks_.Post([take = take, delivery = std::move(delivery), lease = std::move(lease)]() mutable {
      take(std::move(delivery));
    });
  };
  StreamPump::OnFailure fail = [this, report = Guarded(on_failure_)](const Error& error) {
    tasks_.Post([report = report, error]() mutable { report(error); });
  };
  Ask(
      [open = open_.get(), open_stream = std::move(open_stream), &budget, read_wait,
       deliver = std::move(deliver), fail = std::move(fail)](Source& source) {
        open->pump.emplace(open_stream(source), budget, read_wait, deliver, fail);
        return true;
      },
      [this](bool streaming) { streaming_ = streaming; });
}

// The next connection queues behind this, and so finds the slot free.
void HostLink::Drop(bool in_order) {
  ++number_;
  streaming_ = false;
  if (!open_) return;
  open_->cancel.request_stop();
  tasks_.Spawn(
      control_,
      [open = std::exchange(open_, nullptr), in_order] {
        if (open->pump && in_order) open->pump->Close();
        open->pump.reset();
      },
      [](std::future<void>) {});
}

void HostLink::Report(const Error& error, const OnFailure& on_table_error) const {
  (on_table_error && StopsOneTable(error) ? on_table_error : on_failure_)(error);
}

}  // namespace headwater
