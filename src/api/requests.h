#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "pipeline/config.h"
#include "sql/database.h"
#include "sync/progress.h"
#include "sync/verdict.h"

// Each of these has the process that follows the source do the work, or does it itself if there is
// none, and returns when it is done. `shard` is a host's name or a value of `_shard`.
namespace headwater::api {

struct Waiting {
  std::stop_token stop;
  ProgressListener on_progress;
};

struct Verification {
  Verdict verdict;
  std::optional<QueryResult> keys;  // Those of the verdict, in the types that Query gives.
};

Verification Verify(const Config& config, const std::string& table,
                    const std::optional<std::string>& shard, bool repair, const Waiting& waiting);

// These return the number of shards that they were done for. A resync outlives `stop`.
int64_t Resync(const Config& config, const std::string& table,
               const std::optional<std::string>& shard, const Waiting& waiting);
int64_t Reattach(const Config& config, const std::string& source,
                 const std::optional<std::string>& shard, const Waiting& waiting);

// Lets the table follow the schema changes that it has stopped for, now or in the next run. It does
// not wait. False if there is none.
bool Approve(const Config& config, const std::string& table);

}  // namespace headwater::api
