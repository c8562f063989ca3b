#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/table.h"

namespace headwater::iceberg {

// A table's columns and partitioning, and the ids by which its metadata knows them.
struct Layout {
  Schema schema;
  PartitionSpec spec;
  int32_t schema_id = 0;
  int32_t spec_id = 0;
  int format_version = 2;
};

// The properties that a new table has, with those of Headwater's own.
Properties PropertiesOf(const Definition& definition);

nlohmann::json SnapshotToJson(const Snapshot& snapshot, int32_t schema_id);

// One version of a table's metadata file. Whatever it holds that we do not know is carried over to
// the next version. Making that one does not encode the earlier snapshots again.
class Metadata {
 public:
  static Metadata New(const std::string& location, const Definition& definition);

  // Throws an input error that names `file`, for damage and for what we do not support.
  static Metadata Parse(std::string_view text, const std::string& file);

  std::string Serialize() const;

  const std::string& location() const { return shared_->location; }
  const std::string& uuid() const { return shared_->uuid; }
  const Layout& layout() const { return shared_->layout; }

  // The columns that a kept snapshot was committed with.
  Schema SchemaAt(SnapshotId id) const;

  int32_t last_field_id() const;
  const Properties& properties() const { return properties_; }
  const std::map<std::string, SnapshotId>& refs() const { return refs_; }
  std::vector<const Snapshot*> snapshots() const;

  // Null if there is no such snapshot.
  const Snapshot* current() const;
  const Snapshot* Find(SnapshotId id) const;
  const Snapshot* FindTag(const std::string& tag) const;

  // A child of the current snapshot, with no files or summary. Its time is now, or just after this
  // version's if that is later.
  Snapshot StartSnapshot() const;

  // The next version, in which `snapshot` is current if there is one. `file` holds this version.
  Metadata With(std::optional<Snapshot> snapshot, const MetadataEdit& edit,
                const std::string& file) const;

 private:
  // What seldom changes from one version to the next.
  struct Shared {
    std::string location;
    std::string uuid;
    Layout layout;
  };

  struct StoredSnapshot {
    Snapshot snapshot;
    std::string text;
    int64_t schema_id = 0;
  };

  struct LogEntry {
    int64_t millis = 0;
    SnapshotId snapshot{};
  };

  explicit Metadata(nlohmann::json document);

  void ReadSnapshots();
  void Append(Snapshot snapshot);
  void Apply(const MetadataEdit& edit);
  void Redefine(const MetadataEdit& edit);
  void ReadDefinition();

  nlohmann::json document_;  // Without "snapshots" and "snapshot-log".
  std::vector<std::shared_ptr<const StoredSnapshot>> snapshots_;
  std::vector<LogEntry> snapshot_log_;

  std::shared_ptr<const Shared> shared_;
  std::optional<SnapshotId> current_;
  Properties properties_;
  std::map<std::string, SnapshotId> refs_;
  int64_t last_sequence_number_ = 0;
  int64_t latest_ms_ = 0;  // Of this version and of any snapshot in it.
};

}  // namespace headwater::iceberg
