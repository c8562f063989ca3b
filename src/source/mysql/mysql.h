#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "client/mysql/login.h"
#include "model/source.h"

namespace headwater::mysql {

struct SourceOptions {
  std::vector<Login> servers;      // One or more, of one history of GTIDs.
  std::optional<Login> copy_from;  // A replica.
  std::string lock;                // A name that processes with the same job take on the server.
};

// Throws a transient error if no server can be reached, and a config error if it refuses us or its
// binlog will not do.
std::unique_ptr<Source> Connect(const SourceOptions& options, const std::stop_token& stop);

// Checks each server's connection, settings and rights, and each table. It changes nothing, and
// reports every problem instead of throwing.
std::vector<Finding> Diagnose(const SourceOptions& options, std::span<const TableRequest> tables);

// The tables of the login's database, or all the users' if it names none. It needs no setting.
std::vector<SurveyedTable> Survey(const Login& login);

// Says that there is nothing to release.
std::vector<std::string> Teardown(const SourceOptions& options);

// A position that a table can begin at, as `status` shows it. Throws an input error.
std::string ParsePosition(std::string_view text);

}  // namespace headwater::mysql
