#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "client/postgres/connection.h"
#include "model/source.h"
#include "source/postgres/postgres.h"

namespace headwater::postgres {

struct Slot {
  std::string plugin;
  std::string database;  // Empty for a physical slot.
  bool in_this_database = false;
  bool two_phase = false;
  int64_t active_pid = 0;
  std::string invalidation;              // Why the server gave it up, or empty.
  std::optional<LogPosition> confirmed;  // Empty while it is being created.
  int64_t retained_bytes = 0;
  bool fails_over = false;  // Standbys may keep a copy of it.
};

// `replication slot "name"`.
std::string SlotTitle(const std::string& name);

std::optional<Slot> ReadSlot(Connection& connection, const std::string& name);

// Throws a config error for a slot of a kind that we cannot stream from.
void CheckSlotKind(const Slot& slot, const std::string& name);

// Throws a conflict if another process has the slot.
void CheckSlotFree(const Slot& slot, const std::string& name);

// A process that has just disconnected keeps its slot for a moment. This waits that out.
std::optional<Slot> ReadSettledSlot(Connection& connection, const std::string& name);

void DropSlot(Connection& connection, const std::string& name);

// See LogExtent. A standby has that of its primary.
std::string ReadLogIdentity(Connection& connection);

LogExtent ExtentOf(Connection& connection, const std::string& name,
                   const std::optional<Slot>& slot);

// Source::OpenLog.
LogExtent OpenSlot(Connection& connection, const SourceOptions& options, bool create,
                   const std::stop_token& stop);

}  // namespace headwater::postgres
