#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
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
};

// What one commit does. Writing the files is a separate, earlier step.
struct SnapshotUpdate {
  std::vector<DataFile> added;    // Data and delete files.
  std::set<std::string> removed;  // Paths of live data and delete files.
  Properties summary;             // Beside the operation and counters, which are computed.
  std::string tag;                // If not empty, this tag moves to the new snapshot.
};

// Gives each field and list element its id, as Create expects.
Schema AssignFieldIds(Schema schema);

// A format 2 table with no catalog: metadata/vN.metadata.json and version-hint.text under its
// location. It stands at the version that it loaded or last committed. One thread uses it.
class Table {
 public:
  // The newest version, whatever the hint says. Nothing if there is no table. Writes nothing.
  static std::optional<Table> Load(std::shared_ptr<ObjectStore> store, const std::string& location);

  // A table with no snapshot. Throws a conflict if one exists.
  static Table Create(std::shared_ptr<ObjectStore> store, const std::string& location,
                      const Schema& schema, const PartitionSpec& spec,
                      const Properties& properties);

  Table(Table&&) noexcept;
  Table& operator=(Table&&) noexcept;
  ~Table();

  const std::shared_ptr<ObjectStore>& store() const;
  const std::string& location() const;
  const std::string& uuid() const;
  const Schema& schema() const;  // With its key, even one that Iceberg allows no identifier of.
  const PartitionSpec& spec() const;
  const Properties& properties() const;

  // These pointers last until the next commit. Null if there is no such snapshot.
  const Snapshot* current() const;
  const Snapshot* Find(SnapshotId id) const;
  const Snapshot* FindTag(const std::string& tag) const;

  // The live data and delete files of a snapshot.
  std::vector<DataFile> Files(const Snapshot& snapshot) const;

  // Makes version-hint.text name this version if it names an older one, or none.
  void RepairHint();

  // Commits a child of the current snapshot, atomically, provided that nobody has committed since.
  // Throws a conflict if somebody has, and kCommitUnknown if it cannot find out whether its own
  // write landed. After any error, load the table again before using it.
  void Commit(const SnapshotUpdate& update);

 private:
  struct State;
  explicit Table(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace headwater::iceberg
