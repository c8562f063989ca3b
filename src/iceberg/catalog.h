#pragma once

#include <memory>
#include <optional>
#include <string>

#include "iceberg/metadata.h"
#include "store/object_store.h"

namespace headwater::iceberg {

struct Version {
  Metadata metadata;
  std::shared_ptr<ObjectStore> store;  // For the table's files.
  std::string location;                // Of the table, with no trailing slash.
  std::string file;                    // That holds the metadata.

  // For a catalog's own use.
  int64_t number = 0;
  std::shared_ptr<const std::string> bytes;
};

// Where Headwater keeps a table's files that Iceberg does not know of. Other engines' clean-up
// passes over a folder whose name begins with "_", and some catalogs allow no such files in a
// table.
struct SideFolder {
  std::shared_ptr<ObjectStore> store;
  std::string location;
};

inline constexpr const char* kSideFolderName = "/_headwater";

// Decides which version of one table is the newest. Thread-safe.
class Catalog {
 public:
  virtual ~Catalog() = default;

  // These are as in Table.
  virtual std::optional<Version> Load() = 0;
  virtual Version Create(const Definition& definition) = 0;
  virtual bool IsNewest(const Version& version) = 0;
  virtual Version Publish(const Version& base, std::optional<Snapshot> snapshot,
                          const MetadataEdit& edit) = 0;

  // Sees to it that readers find this version or a later one.
  virtual void Announce(const Version& version) = 0;

  // If not, only a new snapshot makes a commit that began earlier fail.
  virtual bool fences_on_any_edit() const = 0;

  virtual SideFolder side_folder() const = 0;

  // Such as "remove the folder /lake/a/b".
  virtual std::string HowToRemove() const = 0;
};

}  // namespace headwater::iceberg
