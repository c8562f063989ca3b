#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "pipeline/config.h"

namespace headwater::api {

// Returns the table's watermark once that has reached `until`: a time, a duration ago, or "now".
// Throws if the table has stopped, or `timeout` has passed.
Timestamp Wait(const Config& config, const std::string& table, const std::string& until,
               std::optional<Duration> timeout, const std::stop_token& stop);

}  // namespace headwater::api
