#include "source/mysql/stream.h"

#include <chrono>
#include <optional>
#include <utility>

#include "base/faults.h"
#include "base/retry.h"
#include "source/mysql/dump.h"

namespace headwater::mysql {
namespace {

using Clock = std::chrono::steady_clock;

// The server neither waits for us nor keeps anything for us, so there is nothing to tell it.
class Stream : public ChangeStream {
 public:
  Stream(Login login, StreamPlan plan, std::stop_token stop)
      : login_(std::move(login)),
        stop_(std::move(stop)),
        dump_(std::in_place, login_, plan.start, stop_),
        decoder_(std::move(plan)) {}

  std::optional<Delivery> Next(Duration wait) override {
    if (!dump_) {
      Pause(wait, stop_);
      return std::nullopt;
    }
    try {
      return Read(wait);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;
      dump_.reset();
      if (const std::optional<Cursor> start = decoder_.Abandon(error))
        dump_.emplace(login_, *start, stop_);
      return decoder_.Take();
    }
  }

  void KeepAlive() override {}
  void Acknowledge(const LogPosition& durable) override {
    FaultPoint("mysql.durable", ToString(durable));
  }
  void Close() override {}

 private:
  // The rest of a transaction is there to be read, so the deadline waits for it.
  std::optional<Delivery> Read(Duration wait) {
    const Clock::time_point deadline = Clock::now() + wait;
    while (true) {
      while (decoder_.Step()) {
        if (decoder_.full()) return decoder_.Take();
      }
      const bool is_midway = decoder_.is_midway();
      const Duration left = is_midway ? wait : std::chrono::ceil<Duration>(deadline - Clock::now());
      if (left <= Duration() || !dump_->Await(left))
        return is_midway ? std::nullopt : decoder_.Take();
      decoder_.Put(dump_->Read());
    }
  }

  Login login_;
  std::stop_token stop_;
  std::optional<Dump> dump_;  // Nothing once damage has stopped every table.
  LogDecoder decoder_;
};

}  // namespace

std::unique_ptr<ChangeStream> OpenStream(const Login& login, StreamPlan plan,
                                         const std::stop_token& stop) {
  return std::make_unique<Stream>(login, std::move(plan), stop);
}

}  // namespace headwater::mysql
