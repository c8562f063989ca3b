#pragma once

#include <functional>
#include <optional>
#include <string>

#include "api/read.h"

// The rows have `_op` first: insert, update_before and then update_after, or delete.
namespace headwater::api {

// Between two times, snapshots or pins. `until` defaults to now.
Rows Changes(const Config& config, const std::string& table, const std::string& since,
             const std::optional<std::string>& until);

// Hands `take` what changed since the consumer last finished, or every row if it is new. The
// consumer has finished once `take` returns.
void Consume(const Config& config, const std::string& table, const std::string& consumer,
             const std::function<void(const Rows&)>& take);

}  // namespace headwater::api
