#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "iceberg/manifest_list.h"
#include "iceberg/metadata.h"

namespace headwater::iceberg {

enum class EntryStatus { kExisting, kAdded, kDeleted };

struct ManifestEntry {
  EntryStatus status = EntryStatus::kAdded;
  SnapshotId snapshot{};                        // The one that added the file, or deleted it.
  std::optional<int64_t> file_sequence_number;  // Some older writers lost it.
  DataFile file;

  // Only other engines set these. They are kept when a manifest is rewritten.
  std::vector<int64_t> equality_ids;
  std::optional<int64_t> sort_order_id;
};

// Writes a manifest that `snapshot` adds. There must be entries, and all of data files or all of
// delete files. Those of status kAdded inherit their sequence numbers from the snapshot.
Manifest WriteManifest(ObjectStore& store, const std::string& path, const Layout& layout,
                       const Snapshot& snapshot, std::span<const ManifestEntry> entries);

// The entries of live files, with all that they inherit filled in.
std::vector<ManifestEntry> ReadLiveEntries(ObjectStore& store, const Layout& layout,
                                           const Manifest& manifest);

}  // namespace headwater::iceberg
