#pragma once

#include <map>
#include <optional>
#include <string>

#include "derive/program.h"
#include "iceberg/table.h"

namespace headwater {

// What a snapshot of a derived table was computed from.
struct DerivedState {
  static constexpr const char* kKey = "headwater.derivation";

  struct Origin {
    iceberg::SnapshotId snapshot{};
    std::optional<Timestamp> watermark;  // Of an input.
  };

  // Nothing if the snapshot has none. Throws an input error.
  static std::optional<DerivedState> Read(const iceberg::Table& table,
                                          const iceberg::Snapshot* snapshot);
  std::string Serialize() const;

  Fingerprint fingerprint;
  std::map<std::string, Origin> origins;  // Its inputs, and theirs in turn, by name.
  Timestamp computed_at;
  std::string backfill;                  // The last request that it has taken up.
  std::optional<int64_t> backfill_rest;  // Where the next piece of that begins, if there is one.
};

// Asks whoever keeps the table to compute it again. It is one of the table's properties.
struct BackfillRequest {
  static constexpr const char* kProperty = "headwater.backfill";

  static std::optional<BackfillRequest> Read(const iceberg::Table& table);
  std::string Serialize() const;

  // Whether the table has yet to finish it.
  bool IsOpen(const DerivedState& state) const {
    return state.backfill != id || state.backfill_rest;
  }

  std::string id;
  std::optional<Timestamp> from;
  std::optional<Timestamp> to;
};

}  // namespace headwater
