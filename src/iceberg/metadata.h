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
};

// One version of a table's metadata file. Whatever it holds that we do not know is carried over to
// the next version. Making that one does not encode the earlier snapshots again.
class Metadata {
 public:
  static Metadata New(const std::string& location, const Schema& schema, const PartitionSpec& spec,
                      const Properties& properties);

  // Throws an input error that names `file`, for damage and for what we do not support.
  static Metadata Parse(std::string_view text, const std::string& file);

  std::string Serialize() const;

  // These are shared with later versions, so references to them outlast a commit.
  const std::string& location() const { return definition_->location; }
  const std::string& uuid() const { return definition_->uuid; }
  const Layout& layout() const { return definition_->layout; }
  const Properties& properties() const { return definition_->properties; }

  // Null if there is no such snapshot.
  const Snapshot* current() const;
  const Snapshot* Find(SnapshotId id) const;
  const Snapshot* FindTag(const std::string& tag) const;

  // The id, parent and sequence number of a child of the current snapshot.
  Snapshot StartSnapshot() const;

  // The next version, in which `snapshot` is current and has `tag`, unless that is empty. It gets
  // its time here: now, or just after this version's if that is later. `file` holds this version.
  Metadata With(Snapshot snapshot, const std::string& tag, const std::string& file) const;

 private:
  struct Definition {
    std::string location;
    std::string uuid;
    Layout layout;
    Properties properties;
  };

  struct StoredSnapshot {
    Snapshot snapshot;
    std::string text;
  };

  explicit Metadata(nlohmann::json document);

  void ReadSnapshots();

  nlohmann::json document_;  // Without "snapshots" and "snapshot-log".
  std::vector<std::shared_ptr<const StoredSnapshot>> snapshots_;
  std::string snapshot_log_;  // Its entries, joined by commas.

  std::shared_ptr<const Definition> definition_;
  std::optional<SnapshotId> current_;
  std::map<std::string, SnapshotId> tags_;
  int64_t last_sequence_number_ = 0;
  int64_t latest_ms_ = 0;  // Of this version and of any snapshot in it.
};

}  // namespace headwater::iceberg
