#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "model/change_stream.h"
#include "source/postgres/postgres.h"
#include "source/postgres/table_decoder.h"

namespace headwater::postgres {

struct StreamPlan {
  LogPosition confirmed{};  // The slot's own position.
  LogPosition start{};      // Not before `confirmed`.
  bool binary = false;
  int64_t batch_bytes = 0;  // At which a delivery is full.
  std::vector<StreamedTable> tables;
};

// Opens a replication connection and starts the slot. While far behind, the stream takes one more
// sender and a temporary slot, if the server can spare them, and reads the log in batches.
std::unique_ptr<ChangeStream> OpenStream(const SourceOptions& options, const StreamPlan& plan,
                                         const std::stop_token& stop);

}  // namespace headwater::postgres
