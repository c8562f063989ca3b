#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "client/postgres/connection.h"
#include "source/postgres/batch_rule.h"
#include "source/postgres/log_message.h"
#include "source/postgres/postgres.h"

namespace headwater::postgres {

// Reads the log in batches from a temporary copy of the source's slot, which the server drops with
// the connection. It never moves the slot itself. Each batch is whole transactions and then a
// position, and the server has decoded all of it before it sends any.
class SlotBatches {
 public:
  using Clock = std::chrono::steady_clock;

  // Starts with the transactions that commit from `start` on. Returns null if batches would not
  // pay, judging by `streamed`, or if the server is unfit for them or has no room to spare.
  static std::unique_ptr<SlotBatches> Open(const SourceOptions& options, bool binary,
                                           const LogPosition& start, const LogSample& streamed,
                                           const std::stop_token& stop);

  // The next message among those already read from the socket.
  std::optional<LogMessage> Take();

  // Reads from the socket, and waits until `deadline` at most.
  void Receive(Clock::time_point deadline);

  // Batches no longer pay, and no more messages come.
  bool finished() const { return finished_; }

  // Spent waiting since something last came.
  Clock::duration silence() const { return silence_; }

 private:
  SlotBatches(const SourceOptions& options, bool binary, const LogPosition& start,
              const std::stop_token& stop);

  bool HasRoom();
  void CopySlot();
  void Request(const std::string& first_statement = "");
  LogMessage EndBatch();

  Connection connection_;
  std::string slot_;
  std::string copy_;
  std::string plugin_options_;

  LogPosition batch_start_;
  int64_t messages_ = 0;  // Taken from this batch.
  bool header_due_ = true;
  bool finished_ = false;
  Clock::duration silence_{};
};

}  // namespace headwater::postgres
