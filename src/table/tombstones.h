#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/units.h"
#include "iceberg/table.h"
#include "table/key_hash.h"
#include "table/own_state.h"

namespace headwater {

// Under `order_by`, the deletes that a table remembers, so that an older change which comes late
// does not bring its row back. They are sorted runs in its side folder, which a snapshot's summary
// names. A run is its entries as they lie in memory, then their XXH3 seeded with its version, 1. It
// holds no value of any key. The files that a table has taken are kept in the same way.
class Tombstones {
 public:
  struct Entry {
    KeyHash key;
    int64_t order = 0;
    Timestamp added_at;
  };

  // A delete is remembered for at least `horizon`. The table must outlive this.
  Tombstones(const iceberg::Table& table, Duration horizon,
             const char* summary_key = kTombstonesKey)
      : table_(table), horizon_(horizon), summary_key_(summary_key) {
    Reset();
  }

  // The locations of the runs that a snapshot names.
  static std::vector<std::string> RunsOf(const iceberg::Table& table,
                                         const iceberg::Snapshot* snapshot,
                                         const char* summary_key);

  // For each of the sorted keys, the order of its latest delete, or the lowest number.
  std::vector<int64_t> Find(std::span<const KeyHash> keys) const;

  // Those of all the runs, in no order.
  std::vector<Entry> ReadAll() const;

  // Stages entries that are sorted by key.
  void Add(std::span<const Entry> entries);

  // Takes the runs of the table's newest version, and abandons what is staged.
  void Reset();

  // Whether another writer has changed the runs since.
  bool AreOutdated() const;

  // Puts the runs into the state of a snapshot, without those that are past the horizon.
  void Describe(iceberg::Properties& state) const;

  // The runs that are in no snapshot yet.
  const std::vector<std::string>& staged() const { return staged_; }

 private:
  std::vector<Entry> Read(const std::string& run) const;
  const std::vector<KeyHash>& FencesOf(const std::string& run) const;

  const iceberg::Table& table_;
  Duration horizon_;
  const char* summary_key_;
  std::vector<std::string> committed_;
  std::vector<std::string> runs_;  // Oldest first.
  std::vector<std::string> staged_;
  mutable std::map<std::string, std::vector<KeyHash>> fences_;  // The first key of each page.
};

}  // namespace headwater
