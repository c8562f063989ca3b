#include "source/postgres/stream.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "base/faults.h"
#include "source/postgres/log_decoder.h"
#include "source/postgres/slot.h"
#include "source/postgres/slot_batches.h"
#include "source/postgres/slot_stream.h"

namespace headwater::postgres {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A stream does not say how much log is left, and asking takes a connection. We ask after a sample
// that is dense and ends with a transaction that came late.
constexpr int64_t kSampleMessages = 10'000;
constexpr Duration kLate = 1s;
constexpr Duration kFirstAskInterval = 1s;  // It doubles with each answer of no.
constexpr Duration kLastAskInterval = 1min;
constexpr Duration kPauseAfterFailure = 5min;

// During batches, this much acknowledged log is worth a new stream, which releases it.
constexpr int64_t kReleaseBytes = kGiB;

// A new stream slowly rereads what is not acknowledged, so it waits this long for the writer.
constexpr Duration kAcknowledgementWait = 3s;

constexpr Duration kLongestBatchWait = 100ms;

// Messages come from `batches_` while there is one, and otherwise from `stream_`, which holds the
// slot and carries acknowledgements in either case. They change places between transactions.
class Stream : public ChangeStream {
 public:
  Stream(const SourceOptions& options, const StreamPlan& plan, const std::stop_token& stop)
      : options_(options),
        stop_(stop),
        binary_(plan.binary),
        confirmed_at_start_(plan.confirmed),
        decoder_(plan.tables, plan.start, plan.batch_bytes),
        stream_(Connect(stop)),
        position_(plan.start),
        sample_start_(plan.start) {
    stream_->Start(position_, binary_);
  }

  std::optional<Delivery> Next(Duration wait) override {
    const Clock::time_point deadline = Clock::now() + wait;
    KeepAlive();
    if (batches_) TendBatches();
    for (bool last_round = false;;) {
      if (std::optional<Delivery> delivery = DecodeReceived()) return delivery;
      if (last_round) return decoder_.Take();
      Receive(deadline);
      last_round = Clock::now() >= deadline;
    }
  }

  void KeepAlive() override {
    if (stream_) stream_->KeepAlive();
  }

  void Acknowledge(const LogPosition& durable) override {
    uint64_t known = acknowledged_.load();
    while (known < durable.offset() &&
           !acknowledged_.compare_exchange_weak(known, durable.offset())) {
    }
  }

  void Close() override {
    if (batches_) EndBatches();
    if (!stream_ || !stream_->Close()) return;
    if (released_ >= std::min(Confirmed(), batches_end_)) return;
    try {
      Connect({})->TakeOver();  // Our own token may be set by now.
    } catch (const Error& error) {
      spdlog::debug("the log that was read in batches is kept until next time: {}", error.what());
    }
  }

 private:
  std::unique_ptr<SlotStream> Connect(const std::stop_token& stop) {
    return std::make_unique<SlotStream>(options_, confirmed_at_start_, acknowledged_, stop);
  }

  LogPosition Confirmed() const {
    return std::max(LogPosition(acknowledged_), confirmed_at_start_);
  }

  // Decodes the messages already read from the socket, until a delivery is full.
  std::optional<Delivery> DecodeReceived() {
    while (true) {
      while (decoder_.full()) {
        if (std::optional<Delivery> delivery = decoder_.Take()) return delivery;
      }
      const std::optional<LogMessage> message = Take();
      if (!message) return std::nullopt;
      Handle(*message);
    }
  }

  std::optional<LogMessage> Take() {
    if (!batches_) return stream_->Take();
    try {
      return batches_->Take();
    } catch (const Error& error) {
      AbandonBatches(error);
      return std::nullopt;
    }
  }

  void Receive(Clock::time_point deadline) {
    if (stop_.stop_requested()) throw Error(ErrorKind::kCancelled, "stopped while streaming");
    KeepAlive();
    if (!batches_) return stream_->Receive(deadline);
    try {
      batches_->Receive(std::min(deadline, Clock::now() + kLongestBatchWait));
      // This also limits how much of one huge transaction the server sets aside for us.
      if (batches_->silence() > stream_->silence_limit()) {
        throw Error(ErrorKind::kTransient, "the server has sent nothing of a batch for " +
                                               FormatDuration(stream_->silence_limit()));
      }
    } catch (const Error& error) {
      AbandonBatches(error);
    }
  }

  void Handle(const LogMessage& message) {
    if (message.bytes.empty()) {
      decoder_.AddKeepalive(message.position);
      if (!open_) position_ = std::max(position_, message.position);
      return;
    }
    decoder_.Add(message.bytes);
    ++sample_messages_;
    const MessageType type{message.bytes.front()};
    if (type == MessageType::kBegin) open_ = ParseBegin(message.bytes);
    if (type != MessageType::kCommit) return;
    position_ = std::max(position_, ParseCommit(message.bytes).end);
    const bool late = message.sent_at - std::exchange(open_, std::nullopt)->committed_at >= kLate;
    if (batches_ || sample_messages_ < kSampleMessages) return;
    const LogSample sample = TakeSample();
    if (late && IsDense(sample) && Clock::now() >= ask_after_) TryBatches(sample);
  }

  LogSample TakeSample() {
    return {.log_bytes = BytesBetween(std::exchange(sample_start_, position_), position_),
            .messages = std::exchange(sample_messages_, 0)};
  }

  void TryBatches(const LogSample& sample) {
    ask_after_ = Clock::now() + ask_interval_;
    ask_interval_ = std::min(2 * ask_interval_, kLastAskInterval);
    try {
      batches_ = SlotBatches::Open(options_, binary_, position_, sample, stop_);
    } catch (const Error& error) {
      return NoteFailure(error);
    }
    if (!batches_) return;
    ask_interval_ = kFirstAskInterval;
    released_ = Confirmed();
    spdlog::info("{} is far behind: reading it in batches", SlotTitle(options_.slot));
  }

  // Renewing takes a while, so it is done when we would wait for the server anyway.
  void TendBatches() {
    if (batches_->finished()) {
      if (Confirmed() >= position_ || batches_->silence() >= kAcknowledgementWait) ReturnToStream();
    } else if (batches_->silence() > 0s && BytesBetween(released_, Confirmed()) >= kReleaseBytes) {
      RenewStream();
    }
  }

  // Called while handling `error`. No stream can begin in the middle of a transaction, so there
  // the caller has to start again.
  void AbandonBatches(const Error& error) {
    if (open_) throw;
    NoteFailure(error);
    ReturnToStream();
  }

  // Called while handling `error`.
  void NoteFailure(const Error& error) {
    if (error.kind() == ErrorKind::kCancelled || error.kind() == ErrorKind::kBug) throw;
    spdlog::info("cannot read {} in batches: {}", SlotTitle(options_.slot), error.what());
    ask_after_ = Clock::now() + kPauseAfterFailure;
  }

  void ReturnToStream() {
    RenewStream();
    EndBatches();
    TakeSample();
    spdlog::info("streaming {} again", SlotTitle(options_.slot));
  }

  void EndBatches() {
    batches_.reset();
    batches_end_ = position_;
  }

  // A connection streams only once. The next is made first, so that the slot is free only for the
  // round trips between our commands.
  void RenewStream() {
    std::unique_ptr<SlotStream> next = Connect(stop_);
    stream_.reset();
    released_ = Confirmed();
    next->TakeOver();
    next->Start(position_, binary_);
    stream_ = std::move(next);
    FaultPoint("postgres.stream.renewed");
  }

  SourceOptions options_;
  std::stop_token stop_;
  bool binary_;
  LogPosition confirmed_at_start_;
  std::atomic<uint64_t> acknowledged_;

  LogDecoder decoder_;
  std::unique_ptr<SlotStream> stream_;  // Null once renewing it has failed.
  std::unique_ptr<SlotBatches> batches_;

  LogPosition position_;  // The decoder has every transaction that commits before it.
  std::optional<BeginMessage> open_;
  LogPosition sample_start_;
  int64_t sample_messages_ = 0;
  Clock::time_point ask_after_;
  Duration ask_interval_ = kFirstAskInterval;
  LogPosition released_;  // The server was last asked to release the log before it.
  LogPosition batches_end_;
};

}  // namespace

std::unique_ptr<ChangeStream> OpenStream(const SourceOptions& options, const StreamPlan& plan,
                                         const std::stop_token& stop) {
  return std::make_unique<Stream>(options, plan, stop);
}

}  // namespace headwater::postgres
