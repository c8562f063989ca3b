#include "source/postgres/slot_stream.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <utility>

#include "source/postgres/slot.h"
#include "source/postgres/wire.h"

namespace headwater::postgres {
namespace {

using namespace std::chrono_literals;

constexpr Duration kStatusInterval = 250ms;
constexpr Duration kCloseLimit = 2s;
constexpr Duration kTakeOverLimit = 10s;
constexpr Duration kLeastSilenceLimit = 10s;

// The server writes each message by itself, and pays for waking us each time that we wait on the
// socket. After a read that brought little we sleep instead, and let messages pile up.
constexpr int64_t kLittleBytes = 8 * kKiB;
constexpr Duration kNap = 1ms;

// However busy it is, the server answers within half its own timeout, so it must have one.
Duration ReadSilenceLimit(Connection& connection) {
  const Duration timeout = std::chrono::milliseconds(
      connection.Execute("select setting from pg_settings where name = 'wal_sender_timeout'")
          .Int(0, 0));
  if (timeout > 0s) return std::max(timeout, kLeastSilenceLimit);
  connection.Execute("set wal_sender_timeout = '60s'");
  return 60s;
}

}  // namespace

SlotStream::SlotStream(const SourceOptions& options, const LogPosition& confirmed,
                       const std::atomic<uint64_t>& acknowledged, const std::stop_token& stop)
    : connection_(options.login, stop, Protocol::kReplication),
      slot_(options.slot),
      publication_(options.publication),
      silence_limit_(ReadSilenceLimit(connection_)),
      confirmed_at_start_(confirmed),
      acknowledged_(acknowledged) {}

// The server refuses to advance a slot to a position that it has passed.
void SlotStream::TakeOver() {
  // Otherwise the slot would stay in use after our death, until it has been advanced.
  connection_.Execute("set client_connection_check_interval = '100ms'");
  const std::string advance = std::format(
      "select active, case when not active then pg_replication_slot_advance(slot_name, '{}') end "
      "from pg_replication_slots where slot_name = {}",
      ToString(std::max(LogPosition(acknowledged_), confirmed_at_start_)), QuoteLiteral(slot_));
  for (const Clock::time_point deadline = Clock::now() + kTakeOverLimit; Clock::now() < deadline;) {
    const Result slot = connection_.Execute(advance);
    if (slot.rows() == 0) break;
    if (!slot.Bool(0, 0)) return;
    connection_.Sleep(kNap);
  }
  throw Error(ErrorKind::kTransient, SlotTitle(slot_) + " was taken or dropped while we read it");
}

void SlotStream::Start(const LogPosition& start, bool binary) {
  connection_.Execute(std::format(
      "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {}, binary '{}')",
      QuoteIdentifier(slot_), ToString(start), QuoteLiteral(QuoteIdentifier(publication_)),
      binary));
  SendStatus(/*wants_reply=*/true);
}

std::optional<LogMessage> SlotStream::Take() {
  const std::optional<std::string_view> message = connection_.TakeCopyData();
  if (!message) {
    if (connection_.copying()) return std::nullopt;
    connection_.LastResult();
    throw Error(ErrorKind::kTransient, "the server ended the stream",
                "Check that the server is running.");
  }
  bytes_since_read_ += std::ssize(*message);
  WireReader reader(*message, "a message of the replication stream");
  const char type = reader.Read<char>();
  if (type == 'w') {
    reader.Bytes(2 * sizeof(int64_t));  // Two positions.
    const Timestamp sent_at = kPostgresEpoch + Duration(reader.Read<int64_t>());
    if (reader.rest().empty()) reader.Fail();
    return LogMessage{.bytes = reader.rest(), .sent_at = sent_at};
  }
  if (type != 'k') reader.Fail();
  const LogPosition position{reader.Read<uint64_t>()};
  reader.Read<int64_t>();  // The server's clock.
  const bool wants_reply = reader.Read<uint8_t>() != 0;
  reader.ExpectEnd();
  received_ = std::max(received_, position);
  if (wants_reply) Reply();
  return LogMessage{.position = position};
}

void SlotStream::Receive(Clock::time_point deadline) {
  const int64_t bytes = std::exchange(bytes_since_read_, 0);
  if (bytes == 0) {
    AwaitInput(std::min(deadline, status_due_));
  } else {
    silence_ = 0s;
    if (bytes < kLittleBytes) connection_.Sleep(kNap);
  }
  connection_.ReadInput();
}

void SlotStream::KeepAlive() {
  if (LogPosition(acknowledged_) != sent_ || Clock::now() >= status_due_) {
    SendStatus(/*wants_reply=*/silence_ > 0s);
  }
}

// The server reads our messages in order, and frees the slot before it ends the command.
bool SlotStream::Close() {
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
    return true;
  } catch (const Error& error) {
    // An acknowledgement that is lost costs only some log, which is read and skipped next time.
    spdlog::debug("the stream did not close cleanly: {}", error.what());
    return false;
  }
}

void SlotStream::AwaitInput(Clock::time_point deadline) {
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
void SlotStream::Reply() {
  KeepAlive();
  Send(LogPosition{}, /*wants_reply=*/false);
}

void SlotStream::SendStatus(bool wants_reply) {
  sent_ = LogPosition(acknowledged_);
  // Some servers would move the slot back.
  Send(sent_ >= confirmed_at_start_ ? sent_ : LogPosition{}, wants_reply);
  status_due_ = Clock::now() + kStatusInterval;
}

void SlotStream::Send(const LogPosition& flushed, bool wants_reply) {
  std::string status = "r";
  AppendInteger(status, std::max(received_, flushed).offset());  // Written.
  AppendInteger(status, flushed.offset());
  AppendInteger(status, flushed.offset());  // Applied.
  AppendInteger(status, (Now() - kPostgresEpoch).count());
  AppendInteger(status, static_cast<uint8_t>(wants_reply));
  connection_.PutCopyData(status);
}

}  // namespace headwater::postgres
