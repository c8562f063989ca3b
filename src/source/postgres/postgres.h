#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "client/postgres/login.h"
#include "model/source.h"

namespace headwater::postgres {

struct SourceOptions {
  Login login;
  std::optional<Login> copy_from;  // A physical standby.
  std::string slot;
  std::string publication;

  // False for one that the config names. That one is the user's: it must exist, and we never
  // create, alter or drop it.
  bool owns_slot = true;
  bool owns_publication = true;
};

// Throws a transient error if the server cannot be reached, and a config error if it refuses us or
// cannot do logical replication.
std::unique_ptr<Source> Connect(const SourceOptions& options, const std::stop_token& stop);

// Checks the connection, settings, rights, slot, publication and each table. It changes nothing,
// and reports every problem instead of throwing.
std::vector<Finding> Diagnose(const SourceOptions& options, std::span<const TableRequest> tables);

// The bytes of log that the slot retains, or nothing if there is no slot. Throws like Connect.
std::optional<int64_t> RetainedLog(const SourceOptions& options, const std::stop_token& stop);

// The users' tables. It needs no right and no setting, so it works before the server is set up.
std::vector<SurveyedTable> Survey(const std::string& url);

// Drops the slot and publication that are ours, and says what it did or left, a sentence each.
// Throws if the slot is in use.
std::vector<std::string> Teardown(const SourceOptions& options);

}  // namespace headwater::postgres
