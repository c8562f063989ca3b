#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "ingest/ingest_spec.h"
#include "sync/source_spec.h"
#include "table/upkeep.h"

namespace headwater {

// Writes the table that holds another's bad records. It is made for the first of them. Its key is
// their place, so a record that is read again takes the place of its own row.
class Rejects {
 public:
  static constexpr std::string_view kNameEnding = "_rejects";
  static constexpr const char* kKey = "place";

  // The arguments must outlive it.
  Rejects(const IngestTable& spec, const SyncContext& context) : spec_(spec), context_(context) {}

  void Stage(std::span<const Reject> rejects);

  // Does nothing if nothing is staged.
  void Commit();

  // As in Upkeep.
  Timestamp Step();
  void Settle(const std::stop_token& stop);

 private:
  const IngestTable& spec_;
  const SyncContext& context_;
  std::optional<TableWriter> writer_;
  std::optional<Upkeep> upkeep_;
  Timestamp warned_at_;
};

}  // namespace headwater
