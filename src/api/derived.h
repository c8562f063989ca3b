#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/requests.h"
#include "derive/explanation.h"
#include "pipeline/config.h"

// What is done with tables that are computed from others.
namespace headwater::api {

Explanation Explain(const Config& config, const std::string& table);

// Computes it again, or its rows from one time and before another. It has the process that keeps
// the table do that, or does it itself if there is none.
void Backfill(const Config& config, const std::string& table,
              const std::optional<std::string>& from, const std::optional<std::string>& to,
              const Waiting& waiting);

Verification VerifyDerived(const Config& config, const std::string& table, bool repair,
                           const Waiting& waiting);

// Those that exist and come of the table, however far down. Each stands after those that it reads.
std::vector<std::string> DerivedFrom(const Config& config, const std::string& table);

// Brings them up to date, and has them keep nothing of their inputs' past, not even in their
// indexes.
void ForgetPast(const Config& config, const std::vector<std::string>& derived);

}  // namespace headwater::api
