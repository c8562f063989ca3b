#include "iceberg/table.h"

#include <format>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "iceberg/manifest_set.h"
#include "iceberg/metadata.h"
#include "iceberg/versions.h"

namespace headwater::iceberg {
namespace {

// Numbers a level before the ones below it, as Iceberg's own libraries do.
void AssignIds(std::vector<Field>& fields, int32_t& last_id) {
  for (Field& field : fields) field.id = FieldId{++last_id};
  for (Field& field : fields) AssignIds(field.type.children, last_id);
}

// Engines write a local folder as "file:///a", "file:/a" or "/a/".
std::string_view Bare(std::string_view location) {
  if (location.starts_with("file:")) location.remove_prefix(5);
  while (location.starts_with('/')) location.remove_prefix(1);
  while (location.ends_with('/')) location.remove_suffix(1);
  return location;
}

}  // namespace

Schema AssignFieldIds(Schema schema) {
  int32_t last_id = 0;
  AssignIds(schema.fields, last_id);
  return schema;
}

struct Table::State {
  std::shared_ptr<ObjectStore> store;
  std::string location;
  Versions versions;
  Versions::Version version;
  Metadata metadata;
  std::optional<ManifestSet> manifests;  // Read at the first commit.
};

std::optional<Table> Table::Load(std::shared_ptr<ObjectStore> store, const std::string& location) {
  Versions versions(store, location + "/metadata");
  std::optional<Versions::Version> version = versions.ReadNewest();
  if (!version) return std::nullopt;
  Metadata metadata = Metadata::Parse(version->bytes, versions.FileOf(version->number));
  if (Bare(metadata.location()) != Bare(location)) {
    throw Error(ErrorKind::kInput,
                std::format("the table at {} was moved or copied from {}, and Iceberg names its "
                            "files by their full paths",
                            location, metadata.location()),
                "Move the warehouse back, or remove the table's folder to copy the table afresh.");
  }
  return Table(std::make_unique<State>(std::move(store), location, std::move(versions),
                                       *std::move(version), std::move(metadata)));
}

Table Table::Create(std::shared_ptr<ObjectStore> store, const std::string& location,
                    const Schema& schema, const PartitionSpec& spec, const Properties& properties) {
  Versions versions(store, location + "/metadata");
  if (versions.ReadNewest()) {
    throw Error(ErrorKind::kConflict, "another writer has created a table at " + location,
                "Run only one writer for each table.");
  }
  Metadata metadata = Metadata::New(location, schema, spec, properties);
  Versions::Version version{1, metadata.Serialize()};
  versions.Publish(nullptr, version);
  versions.AdvanceHint(version.number);
  return Table(std::make_unique<State>(std::move(store), location, std::move(versions),
                                       std::move(version), std::move(metadata)));
}

Table::Table(std::unique_ptr<State> state) : state_(std::move(state)) {}
Table::Table(Table&&) noexcept = default;
Table& Table::operator=(Table&&) noexcept = default;
Table::~Table() = default;

const std::shared_ptr<ObjectStore>& Table::store() const { return state_->store; }
const std::string& Table::location() const { return state_->location; }
const std::string& Table::uuid() const { return state_->metadata.uuid(); }
const Schema& Table::schema() const { return state_->metadata.layout().schema; }
const PartitionSpec& Table::spec() const { return state_->metadata.layout().spec; }
const Properties& Table::properties() const { return state_->metadata.properties(); }
const Snapshot* Table::current() const { return state_->metadata.current(); }
const Snapshot* Table::Find(SnapshotId id) const { return state_->metadata.Find(id); }

const Snapshot* Table::FindTag(const std::string& tag) const {
  return state_->metadata.FindTag(tag);
}

std::vector<DataFile> Table::Files(const Snapshot& snapshot) const {
  return ReadLiveFiles(*state_->store, state_->metadata.layout(), snapshot);
}

void Table::RepairHint() { state_->versions.AdvanceHint(state_->version.number); }

void Table::Commit(const SnapshotUpdate& update) {
  State& state = *state_;
  const Layout& layout = state.metadata.layout();
  if (!state.manifests) state.manifests = ManifestSet::Read(*state.store, layout, current());

  Snapshot snapshot = state.metadata.StartSnapshot();
  ManifestSet manifests =
      state.manifests->WriteChild(*state.store, layout, state.versions.folder(), update, snapshot);
  Metadata metadata = state.metadata.With(std::move(snapshot), update.tag,
                                          state.versions.FileOf(state.version.number));
  Versions::Version version{state.version.number + 1, metadata.Serialize()};
  state.versions.Publish(&state.version, version);

  state.manifests = std::move(manifests);
  state.metadata = std::move(metadata);
  state.version = std::move(version);
  RepairHint();
}

}  // namespace headwater::iceberg
