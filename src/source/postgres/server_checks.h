#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "client/postgres/connection.h"
#include "model/source.h"

// What a server needs for logical replication. Each function returns the problem, if there is one.
namespace headwater::postgres {

std::optional<Finding> CheckPrimary(Connection& connection);
std::optional<Finding> CheckWalLevel(Connection& connection);

// Opens a replication connection if the catalog leaves a doubt. Throws if that fails for a reason
// other than a missing right.
std::optional<Finding> CheckReplicationRight(Connection& connection, const Login& login,
                                             const std::stop_token& stop);

}  // namespace headwater::postgres
