#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "iceberg/table.h"

namespace headwater::iceberg {

// The range of one partition field over the entries of a manifest.
struct FieldSummary {
  bool contains_null = false;
  Value lower;
  Value upper;
};

struct EntryCounts {
  int64_t files = 0;
  int64_t rows = 0;
};

// A manifest, as a manifest list describes it.
struct Manifest {
  std::string path;
  int64_t size_bytes = 0;
  int32_t spec_id = 0;
  bool holds_deletes = false;
  int64_t sequence_number = 0;
  int64_t min_sequence_number = 0;
  SnapshotId added_by{};
  EntryCounts added;
  EntryCounts existing;
  EntryCounts deleted;
  std::optional<std::vector<FieldSummary>> partitions;
  std::optional<int64_t> first_row_id;  // For its data files that have none.

  bool has_live_files() const { return added.files + existing.files > 0; }
};

// Writes `snapshot.manifest_list`, in format 3 if the snapshot has row ids.
void WriteManifestList(ObjectStore& store, const Snapshot& snapshot,
                       std::span<const Manifest* const> manifests);

std::vector<Manifest> ReadManifestList(ObjectStore& store, const Snapshot& snapshot);

}  // namespace headwater::iceberg
