#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "iceberg/manifest.h"
#include "iceberg/summary.h"

namespace headwater::iceberg {

// The manifests of the snapshot that a writer stands at, kept in memory from commit to commit. Only
// removing a file reads a manifest: each once to learn what it holds, and then those it rewrites.
// Small manifests merge in tiers as they pile up.
class ManifestSet {
 public:
  // Of a snapshot, or of none.
  static ManifestSet Read(ObjectStore& store, const Layout& layout, const Snapshot* snapshot);

  // Writes the manifests and the manifest list of a child snapshot into `folder`, fills in its
  // `manifest_list`, `summary` and `added_rows`, and returns its manifests. This set stays that of
  // the parent.
  ManifestSet WriteChild(ObjectStore& store, const Layout& layout, const std::string& folder,
                         const SnapshotUpdate& update, Snapshot& child);

 private:
  struct Member {
    Manifest manifest;
    std::optional<std::vector<size_t>> path_hashes;  // Of its live files, once they are known.
  };
  class ChildWriter;

  std::vector<std::shared_ptr<Member>> members_;
  FileTally totals_;
};

// The live data and delete files of a snapshot.
std::vector<DataFile> ReadLiveFiles(ObjectStore& store, const Layout& layout,
                                    const Snapshot& snapshot);

}  // namespace headwater::iceberg
