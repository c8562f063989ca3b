#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/units.h"
#include "iceberg/table.h"

// What Headwater keeps in a table beyond its rows.
namespace headwater {

// It keeps our latest snapshot through another engine's expiry.
inline constexpr const char* kOwnTag = "headwater";

// In a snapshot's summary: the files of its awaited keys and its stale rows, which last only until
// the next commit, and those of its remembered deletes.
inline constexpr const char* kAwaitedKey = "headwater.awaited-keys";
inline constexpr const char* kStaleKey = "headwater.stale-rows";
inline constexpr std::array kPassingKeys = {kAwaitedKey, kStaleKey};
inline constexpr const char* kTombstonesKey = "headwater.remembered-deletes";

// Likewise: the runs of the files that it has taken; the time up to which it is complete; and in
// microseconds, the time before which `retain` has dropped its partitions.
inline constexpr const char* kTakenFilesKey = "headwater.taken-files";
inline constexpr const char* kWatermarkKey = "headwater.watermark";
inline constexpr const char* kExpiredKey = "headwater.expired-before";

// A summary's key that ends so names a file with a bulky value, which lasts as long as the
// snapshot.
inline constexpr std::string_view kInFileEnding = "-file";

// Table properties. The first is set while the table is paused. The second is the sequence number
// of the last rollback. Files that no snapshot names may be deleted if they are not newer than the
// third, in milliseconds.
inline constexpr const char* kPausedProperty = "headwater.paused";
inline constexpr const char* kRollbackProperty = "headwater.rollback";
inline constexpr const char* kSweptProperty = "headwater.swept-until";

// Set on every table that is computed from others.
inline constexpr const char* kDerivedProperty = "headwater.derived";

// Zero if it is not set.
int64_t NumberProperty(const iceberg::Table& table, const char* name);

// The sequence number that follows the last rollback, ours or one that another engine's snapshots
// show. Rows that were deleted before it may be live again.
int64_t LastRollback(const iceberg::Table& table);

bool IsPaused(const iceberg::Table& table);

// The newest snapshot that Headwater committed, among the current one and its ancestors. It holds
// the state that is not rows. Null if there is none.
const iceberg::Snapshot* LatestOwnSnapshot(const iceberg::Table& table);

// Our part of a snapshot's summary, or of none's.
iceberg::Properties OwnState(const iceberg::Snapshot* snapshot);

// A value of the snapshot's state, from its summary or its file. Throws an input error.
std::string ReadState(const iceberg::Table& table, const iceberg::Snapshot& snapshot,
                      const std::string& key);

// Makes the update one of ours, with this state.
void Sign(iceberg::SnapshotUpdate& update, iceberg::Properties state);

// A new name that tells when it was made, and such a one in the table's data folder.
std::string NewFileName(std::string_view ending);
std::string NewFileLocation(const iceberg::Table& table, std::string_view ending);

// In milliseconds since 1970. Zero for a file that we did not name so.
int64_t MadeAt(std::string_view path);

// Of a file that we compacted from any that another engine wrote.
inline constexpr const char* kMixedEnding = "-mixed.parquet";

// Whether each of the file's rows is as we stamped it.
inline bool HasOnlyOurRows(std::string_view path) {
  return MadeAt(path) != 0 && !path.ends_with(kMixedEnding);
}

}  // namespace headwater
