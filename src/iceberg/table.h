#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/units.h"
#include "iceberg/data_file.h"
#include "iceberg/partition.h"
#include "model/schema.h"
#include "store/object_store.h"

namespace headwater::iceberg {

enum class SnapshotId : int64_t {};

using Properties = std::map<std::string, std::string>;

struct Snapshot {
  SnapshotId id{};
  std::optional<SnapshotId> parent;
  int64_t sequence_number = 0;
  Timestamp time;
  std::string manifest_list;
  Properties summary;

  // From format 3 on, the row ids that it takes up.
  std::optional<int64_t> first_row_id;
  int64_t added_rows = 0;
};

struct Definition {
  Schema schema;  // With its field ids.
  PartitionSpec spec;
  Properties properties;
  int format_version = 2;
};

// A change to a table's metadata. An empty optional removes the tag or property.
struct MetadataEdit {
  std::map<std::string, std::optional<SnapshotId>> tags;
  std::map<std::string, std::optional<std::string>> properties;
  std::set<SnapshotId> expired;  // Those that are current or named after the edit stay.
  std::optional<Schema> schema;  // Takes the place of the current one.
  std::optional<int> format_version;
};

// What one commit does. Writing the files is a separate, earlier step.
struct SnapshotUpdate {
  std::vector<DataFile> added;    // Data and delete files.
  std::set<std::string> removed;  // Ids of live data and delete files.
  Properties summary;             // Beside the operation and counters, which are computed.
  std::string tag;                // If not empty, this tag moves to the new snapshot.
  MetadataEdit edit;              // Made in the same commit.

  bool keeps_rows = false;         // It only moves rows, so its operation is `replace`.
  bool forgets_removed = false;    // No manifest is kept that tells of a file removed earlier.
  std::optional<SnapshotId> base;  // Its parent, if not the current snapshot.
};

// Gives each field and list element an id after `last_id`.
Schema AssignFieldIds(Schema schema, int32_t last_id = 0);

// The property that holds the schema's key. An edit that changes the key sets it too.
std::pair<std::string, std::string> KeyProperty(const Schema& schema);

class Catalog;

// For a table with no catalog: metadata/vN.metadata.json and version-hint.text under its location.
std::shared_ptr<Catalog> InFolder(std::shared_ptr<ObjectStore> store, std::string location);

// A table of format 2 or 3. It stands at the version that it loaded or last committed. One thread
// uses it.
class Table {
 public:
  // The newest version, whatever a hint says. Nothing if there is no table. Writes nothing.
  static std::optional<Table> Load(std::shared_ptr<Catalog> catalog);

  // A table with no snapshot. Throws a conflict if one exists.
  static Table Create(std::shared_ptr<Catalog> catalog, const Definition& definition);

  Table(Table&&) noexcept;
  Table& operator=(Table&&) noexcept;
  ~Table();

  // At the same version, for another thread.
  Table Clone() const;

  // Whether nobody has committed since this version.
  bool IsNewest() const;

  // The newest version. Throws a conflict if the table has been removed or replaced.
  Table Reload() const;

  // What these give lasts until the next commit. A pointer is null if there is no such snapshot.
  const std::shared_ptr<Catalog>& catalog() const;
  const std::shared_ptr<ObjectStore>& store() const;
  const std::string& location() const;
  const std::string& uuid() const;
  int format_version() const;
  int32_t last_field_id() const;
  const Schema& schema() const;  // With its key, even one that Iceberg allows no identifier of.
  Schema SchemaAt(const Snapshot& snapshot) const;  // With no key.
  const PartitionSpec& spec() const;
  const Properties& properties() const;
  const std::map<std::string, SnapshotId>& refs() const;  // Tags, and branches but the main one.
  std::vector<const Snapshot*> snapshots() const;         // Oldest first.
  const Snapshot* current() const;
  const Snapshot* Find(SnapshotId id) const;
  const Snapshot* FindTag(const std::string& tag) const;

  // The live data and delete files of a snapshot.
  std::vector<DataFile> Files(const Snapshot& snapshot) const;

  // Whether the snapshot's manifests still have the partition values of files that were removed.
  bool RecallsRemovedValues(const Snapshot& snapshot) const;

  // Visits the manifest list of each snapshot, its manifests and their live files. It goes no
  // deeper where `visit` returns false.
  void VisitPaths(const std::function<bool(const std::string&)>& visit) const;

  // Makes version-hint.text name this version if it names an older one, or none.
  void RepairHint();

  // Commits a child of the current snapshot, atomically, provided that nobody has committed since.
  // Throws a conflict if somebody has, and kCommitUnknown if it cannot find out whether its own
  // write landed. After any error, load the table again before using it.
  void Commit(const SnapshotUpdate& update);

  // Likewise, with no new snapshot unless the catalog needs one to fence other writers.
  void Edit(const MetadataEdit& edit);

 private:
  struct State;
  explicit Table(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace headwater::iceberg
