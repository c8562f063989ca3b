#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/units.h"
#include "model/position.h"
#include "store/object_store.h"
#include "sync/shard_state.h"

namespace headwater {

// Why a shard is not being followed. Each is tried again when its host is next connected to.
struct Halt {
  enum class Kind {
    kFailed,
    kRefused,     // The source's table is unfit as it is, and is watched for being mended.
    kDisagrees,   // With the other shards.
    kUnapproved,  // See TableSpec::needs_approval.
    kLost,        // Its log has a gap, which stands until it is copied afresh.
  };

  Kind kind = Kind::kFailed;
  Error error;
};

// What a source's record says about one shard of a table, in one epoch.
struct ShardRecord {
  std::string host;
  TableName table;
  int64_t epoch = 0;  // Zero if nothing of it is committed.

  // An idle shard commits nothing, so this says that no change came from one position to another.
  LogPosition unchanged_since{};
  LogPosition position{};
  Timestamp watermark;

  std::optional<Halt> halt;
  bool let_go = false;  // The log is no longer kept for it, so it is to be copied afresh.

  // Moves the committed state on to where this says that it still holds.
  void Advance(ShardState& state) const;
};

struct TableRecord {
  std::string table_uuid;      // Empty if the table could not be created.
  bool removed = false;        // From the config.
  bool followed = false;       // By the process that saved the record.
  std::optional<Error> error;  // What stops all its shards.
  std::map<std::string, ShardRecord> shards;
  std::string progress;  // Of a table that takes messages: see IngestState.
};

struct HostRecord {
  std::optional<Error> error;  // What keeps it from being followed.
  std::optional<int64_t> retained_bytes;
};

// The state of a source that is in no snapshot. It is saved before each acknowledgement.
struct SourceRecord {
  // A process that follows a source reports at least this often, and is taken for dead after three
  // times as long.
  static constexpr Duration kHeartbeat = std::chrono::seconds(5);
  bool is_fresh() const { return Now() - reported_at < 3 * kHeartbeat; }
  bool IsKeptByAnother(const std::string& ours) const { return process != ours && is_fresh(); }

  std::string process;    // Tells one writer of the record from another.
  Timestamp reported_at;  // Zero once that has ceased to follow the source.
  std::map<std::string, TableRecord> tables;
  std::map<std::string, HostRecord> hosts;
  std::optional<Error> error;  // What keeps the whole source from being followed.
  bool stopped = false;        // `error` will not pass by itself.

  // The table's entry, if it is about this very table and not one that had its name before.
  // `uuid` is empty for a table that does not exist.
  const TableRecord* Find(const std::string& name, const std::string& uuid) const;
};

// Records are numbered JSON files in <warehouse>/_headwater/sources/<source>/, and the highest
// counts. Each is created exclusively, so a stalled process cannot replace a newer one.
class SourceRecordFile {
 public:
  static constexpr int64_t kRecordsKept = 4;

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
