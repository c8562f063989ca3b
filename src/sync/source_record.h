#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/units.h"
#include "iceberg/table.h"
#include "model/position.h"
#include "store/object_store.h"
#include "sync/shard_state.h"

namespace headwater {

// What a source's record says about one of its tables.
struct TableRecord {
  std::string table_uuid;  // Empty if the table could not be created.
  std::string shape;       // See TableCheck.

  // An idle table commits nothing, so this says that no change came from one position to another.
  LogPosition unchanged_since{};
  LogPosition position{};
  Timestamp watermark;

  Timestamp reported_at;  // By a process that was following it; zero once that has ended.
  std::optional<Error> error;
  bool lost = false;  // `error` is a gap, which stands until the table is copied afresh.
};

// The state of a source that is in no snapshot. It is saved before each acknowledgement.
struct SourceRecord {
  // A process that follows a table reports at least this often, and is taken for dead after three
  // times as long.
  static constexpr Duration kHeartbeat = std::chrono::seconds(5);
  static bool IsFresh(Timestamp reported_at) { return Now() - reported_at < 3 * kHeartbeat; }

  std::string process;  // Tells one writer of the record from another.
  std::map<std::string, TableRecord> tables;
  std::optional<Error> error;  // What keeps the whole source from being followed.
  bool stopped = false;        // `error` will not pass by itself.

  // The table's entry, if it is about this very table and not one that had its name before.
  const TableRecord* Find(const std::string& name, const iceberg::Table& table) const;

  // The table's committed state, moved on to where the record says that it still holds.
  std::optional<CommittedState> StateOf(const std::string& name, const iceberg::Table& table) const;
};

// Records are numbered JSON files in <warehouse>/_headwater/sources/<source>/, and the highest
// counts. Each is created exclusively, so a stalled process cannot replace a newer one.
class SourceRecordFile {
 public:
  SourceRecordFile(std::shared_ptr<ObjectStore> store, const std::string& warehouse,
                   const std::string& source);

  // Empty if none has been saved.
  SourceRecord Load();

  // Throws a conflict if another process has saved one since we loaded or saved.
  void Save(const SourceRecord& record);

 private:
  std::string Location(int64_t number) const;

  std::shared_ptr<ObjectStore> store_;
  std::string folder_;
  int64_t oldest_ = 1;
  int64_t newest_ = 0;
};

}  // namespace headwater
