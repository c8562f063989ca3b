#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "client/postgres/connection.h"
#include "source/postgres/log_message.h"
#include "source/postgres/postgres.h"

namespace headwater::postgres {

// A replication connection that streams the source's slot, once. If it is only kept alive and not
// read, it still holds the slot and passes on acknowledgements, and the server stops decoding for
// it when the socket is full.
class SlotStream {
 public:
  using Clock = std::chrono::steady_clock;

  // Connects. `confirmed` is the slot's position before any acknowledgement. Any thread may raise
  // `acknowledged`, which must outlive this.
  SlotStream(const SourceOptions& options, const LogPosition& confirmed,
             const std::atomic<uint64_t>& acknowledged, const std::stop_token& stop);

  // Before Start: waits for a stream that we have just dropped to let go of the slot, and has the
  // server release the log that is acknowledged. An acknowledgement alone releases only log that
  // its own stream has decoded. Throws if another process took or moved the slot meanwhile.
  void TakeOver();

  void Start(const LogPosition& start, bool binary);

  // The next message among those already read from the socket.
  std::optional<LogMessage> Take();

  // Reads from the socket, and waits until `deadline` at most.
  void Receive(Clock::time_point deadline);

  // As those of ChangeStream. Close tells whether the server answered.
  void KeepAlive();
  bool Close();

  // How long a silence means that the connection is dead.
  Duration silence_limit() const { return silence_limit_; }

 private:
  void AwaitInput(Clock::time_point deadline);
  void Reply();
  void SendStatus(bool wants_reply);
  void Send(const LogPosition& flushed, bool wants_reply);

  Connection connection_;
  std::string slot_;
  std::string publication_;
  Duration silence_limit_;
  LogPosition confirmed_at_start_;

  const std::atomic<uint64_t>& acknowledged_;
  LogPosition sent_{};      // The acknowledgement that the server has.
  LogPosition received_{};  // How far the server has said that it sent.
  Clock::time_point status_due_;
  Clock::duration silence_{};  // Spent waiting since something last came.
  int64_t bytes_since_read_ = 0;
};

}  // namespace headwater::postgres
