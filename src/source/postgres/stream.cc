#include "source/postgres/stream.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <format>
#include <utility>

#include "client/postgres/connection.h"
#include "source/postgres/log_decoder.h"
#include "source/postgres/wire.h"

namespace headwater::postgres {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Duration kStatusInterval = 250ms;
constexpr Duration kCloseLimit = 2s;
constexpr Duration kLeastSilenceLimit = 10s;

// The server writes each message by itself, and pays for waking us each time that we wait on the
// socket. After a read that brought little we sleep instead, and let messages pile up.
constexpr int64_t kLittleBytes = 8 * kKiB;
constexpr Duration kNap = 1ms;

// How long a silence means that the connection is dead. However busy it is, the server answers
// within half its own timeout, so it must have one.
Duration ReadSilenceLimit(Connection& connection) {
  const Duration timeout = std::chrono::milliseconds(
      connection.Execute("select setting from pg_settings where name = 'wal_sender_timeout'")
          .Int(0, 0));
  if (timeout > 0s) return std::max(timeout, kLeastSilenceLimit);
  connection.Execute("set wal_sender_timeout = '60s'");
  return 60s;
}

class Stream : public ChangeStream {
 public:
  Stream(const SourceOptions& options, const StreamPlan& plan, const std::stop_token& stop)
      : connection_(options.url, stop, Protocol::kReplication),
        stop_(stop),
        decoder_(plan.tables, plan.start),
        silence_limit_(ReadSilenceLimit(connection_)),
        confirmed_at_start_(plan.confirmed) {
    connection_.Execute(
        std::format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names "
                    "{}, binary '{}')",
                    QuoteIdentifier(options.slot), ToString(plan.start),
                    QuoteLiteral(QuoteIdentifier(options.publication)), plan.binary));
    SendStatus(/*wants_reply=*/true);
  }

  std::optional<Delivery> Next(Duration wait) override {
    const Clock::time_point deadline = Clock::now() + wait;
    KeepAlive();
    for (bool last_round = false;;) {
      if (std::optional<Delivery> delivery = DecodeReceived()) return delivery;
      if (last_round) return decoder_.Take();
      Receive(deadline);
      last_round = Clock::now() >= deadline;
    }
  }

  void KeepAlive() override {
    if (acknowledged_.load() != sent_ || Clock::now() >= status_due_) {
      SendStatus(/*wants_reply=*/silence_ > 0s);
    }
  }

  void Acknowledge(LogPosition durable) override {
    LogPosition known = acknowledged_.load();
    while (known < durable && !acknowledged_.compare_exchange_weak(known, durable)) {
    }
  }

  // The server reads our messages in order, and frees the slot before it ends the command.
  void Close() override {
    try {
      connection_.WindDown(kCloseLimit);
      SendStatus(/*wants_reply=*/false);
      connection_.PutCopyEnd();
      while (connection_.copying()) {
        if (connection_.TakeCopyData() || !connection_.copying()) continue;
        connection_.AwaitInput();
        connection_.ReadInput();
      }
      connection_.LastResult();
    } catch (const Error& error) {
      // An acknowledgement that is lost costs only some log, which is read and skipped next time.
      spdlog::debug("the stream did not close cleanly: {}", error.what());
    }
  }

 private:
  // Decodes the messages already read from the socket, until a delivery is full.
  std::optional<Delivery> DecodeReceived() {
    while (true) {
      while (decoder_.full()) {
        if (std::optional<Delivery> delivery = decoder_.Take()) return delivery;
      }
      const std::optional<std::string_view> message = connection_.TakeCopyData();
      if (!message) break;
      bytes_since_read_ += std::ssize(*message);
      Handle(*message);
    }
    if (connection_.copying()) return std::nullopt;
    connection_.LastResult();
    throw Error(ErrorKind::kTransient, "the server ended the stream",
                "Check that the server is running.");
  }

  void Handle(std::string_view message) {
    WireReader reader(message, "a message of the replication stream");
    const char type = reader.Read<char>();
    if (type == 'w') {
      reader.Bytes(3 * sizeof(int64_t));  // Two positions and the server's clock.
      return decoder_.Add(reader.rest());
    }
    if (type != 'k') reader.Fail();
    const LogPosition position{reader.Read<uint64_t>()};
    reader.Read<int64_t>();  // The server's clock.
    const bool wants_reply = reader.Read<uint8_t>() != 0;
    reader.ExpectEnd();
    received_ = std::max(received_, position);
    decoder_.AddKeepalive(position);
    if (wants_reply) Reply();
  }

  void Receive(Clock::time_point deadline) {
    if (stop_.stop_requested()) throw Error(ErrorKind::kCancelled, "stopped while streaming");
    KeepAlive();
    const int64_t bytes = std::exchange(bytes_since_read_, 0);
    if (bytes == 0) {
      AwaitInput(std::min(deadline, status_due_));
    } else {
      silence_ = 0s;
      if (bytes < kLittleBytes) connection_.Sleep(kNap);
    }
    connection_.ReadInput();
  }

  void AwaitInput(Clock::time_point deadline) {
    const Clock::time_point began = Clock::now();
    if (connection_.AwaitInput(std::chrono::ceil<Duration>(deadline - began))) {
      silence_ = 0s;
      return;
    }
    // Counts no more than we meant to wait, or pausing this process would look like silence.
    silence_ += std::max<Clock::duration>(deadline - began, 1us);
    if (silence_ > silence_limit_) {
      throw Error(ErrorKind::kTransient,
                  std::format("lost the connection: the server has not answered for {}",
                              FormatDuration(silence_limit_)),
                  "Check the server and the network.");
    }
  }

  // A server that shuts down asks until our flush position is all that it sent, which we may be
  // unable to make durable without it. Given no flush position, it goes by what we received.
  void Reply() {
    KeepAlive();
    Send(LogPosition{}, /*wants_reply=*/false);
  }

  void SendStatus(bool wants_reply) {
    sent_ = acknowledged_.load();
    // Some servers would move the slot back.
    Send(sent_ >= confirmed_at_start_ ? sent_ : LogPosition{}, wants_reply);
    status_due_ = Clock::now() + kStatusInterval;
  }

  void Send(LogPosition flushed, bool wants_reply) {
    std::string status = "r";
    AppendInteger(status, std::to_underlying(std::max(received_, flushed)));  // Written.
    AppendInteger(status, std::to_underlying(flushed));
    AppendInteger(status, std::to_underlying(flushed));  // Applied.
    AppendInteger(status, (Now() - kPostgresEpoch).count());
    AppendInteger(status, static_cast<uint8_t>(wants_reply));
    connection_.PutCopyData(status);
  }

  Connection connection_;
  std::stop_token stop_;
  LogDecoder decoder_;
  Duration silence_limit_;
  LogPosition confirmed_at_start_;

  std::atomic<LogPosition> acknowledged_;
  LogPosition sent_{};      // The acknowledgement that the server has.
  LogPosition received_{};  // How far the server has said that it sent.
  Clock::time_point status_due_;
  Clock::duration silence_{};  // Spent waiting since something last came.
  int64_t bytes_since_read_ = 0;
};

}  // namespace

std::unique_ptr<ChangeStream> OpenStream(const SourceOptions& options, const StreamPlan& plan,
                                         const std::stop_token& stop) {
  return std::make_unique<Stream>(options, plan, stop);
}

}  // namespace headwater::postgres
