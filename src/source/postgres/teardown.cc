#include <format>
#include <optional>

#include "client/postgres/connection.h"
#include "source/postgres/postgres.h"
#include "source/postgres/publication.h"
#include "source/postgres/slot.h"

namespace headwater::postgres {
namespace {

std::string ReleaseSlot(Connection& connection, const SourceOptions& options) {
  const std::string title = SlotTitle(options.slot);
  const std::optional<Slot> slot = ReadSettledSlot(connection, options.slot);
  if (!slot) return std::format("There is no {}.", title);
  // Names of slots are shared by all databases, so one of ours by name may be another source's.
  if (!slot->in_this_database) return std::format("Left {}: it is not of this database.", title);
  CheckSlotFree(*slot, options.slot);
  if (!options.owns_slot) {
    return std::format(
        "Left {}, which the config names. It holds back the log until it is dropped.", title);
  }
  DropSlot(connection, options.slot);
  return std::format("Dropped {}.", title);
}

std::string ReleasePublication(Connection& connection, const SourceOptions& options) {
  const std::string title = "publication " + QuoteIdentifier(options.publication);
  if (!PublicationExists(connection, options.publication)) {
    return std::format("There is no {}.", title);
  }
  if (!options.owns_publication) return std::format("Left {}, which the config names.", title);
  connection.Execute("drop publication if exists " + QuoteIdentifier(options.publication));
  return std::format("Dropped {}.", title);
}

}  // namespace

// The slot goes first: if it is in use, its reader still needs the publication.
std::vector<std::string> Teardown(const SourceOptions& options) {
  Connection connection(options.login, {});
  return {ReleaseSlot(connection, options), ReleasePublication(connection, options)};
}

}  // namespace headwater::postgres
