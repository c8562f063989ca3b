#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

#include "source/mysql/mysql.h"
#include "source/postgres/postgres.h"

// A database of either kind. Each kind's own header says what these do.
namespace headwater {

using HostOptions = std::variant<postgres::SourceOptions, mysql::SourceOptions>;

inline std::unique_ptr<Source> ConnectTo(const HostOptions& database, const std::stop_token& stop) {
  return std::visit([&](const auto& options) { return Connect(options, stop); }, database);
}

inline std::vector<Finding> DiagnoseDatabase(const HostOptions& database,
                                             std::span<const TableRequest> tables) {
  return std::visit([&](const auto& options) { return Diagnose(options, tables); }, database);
}

inline std::vector<std::string> TearDownDatabase(const HostOptions& database) {
  return std::visit([](const auto& options) { return Teardown(options); }, database);
}

}  // namespace headwater
