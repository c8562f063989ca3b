#include "iceberg/table.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "iceberg/catalog.h"
#include "iceberg/manifest_set.h"

namespace headwater::iceberg {
namespace {

// Numbers a level before the ones below it, as Iceberg's own libraries do.
void AssignIds(std::vector<Field>& fields, int32_t& last_id) {
  for (Field& field : fields) field.id = FieldId{++last_id};
  for (Field& field : fields) AssignIds(field.type.children, last_id);
}

}  // namespace

Schema AssignFieldIds(Schema schema, int32_t last_id) {
  AssignIds(schema.fields, last_id);
  return schema;
}

struct Table::State {
  std::shared_ptr<Catalog> catalog;
  Version version;
  std::optional<ManifestSet> manifests;  // Read at the first commit.
};

std::optional<Table> Table::Load(std::shared_ptr<Catalog> catalog) {
  std::optional<Version> version = catalog->Load();
  if (!version) return std::nullopt;
  return Table(std::make_unique<State>(std::move(catalog), *std::move(version)));
}

Table Table::Create(std::shared_ptr<Catalog> catalog, const Definition& definition) {
  Version version = catalog->Create(definition);
  catalog->Announce(version);
  return Table(std::make_unique<State>(std::move(catalog), std::move(version)));
}

Table::Table(std::unique_ptr<State> state) : state_(std::move(state)) {}
Table::Table(Table&&) noexcept = default;
Table& Table::operator=(Table&&) noexcept = default;
Table::~Table() = default;

Table Table::Clone() const { return Table(std::make_unique<State>(catalog(), state_->version)); }

bool Table::IsNewest() const { return catalog()->IsNewest(state_->version); }

Table Table::Reload() const {
  std::optional<Table> newest = Load(catalog());
  if (newest && newest->uuid() == uuid()) return *std::move(newest);
  throw Error(ErrorKind::kConflict, "conflict: the table was removed or replaced",
              "Stop Headwater before you remove a table.");
}

const std::shared_ptr<Catalog>& Table::catalog() const { return state_->catalog; }
const std::shared_ptr<ObjectStore>& Table::store() const { return state_->version.store; }
const std::string& Table::location() const { return state_->version.location; }
int Table::format_version() const { return state_->version.metadata.layout().format_version; }
int32_t Table::last_field_id() const { return state_->version.metadata.last_field_id(); }
const std::string& Table::uuid() const { return state_->version.metadata.uuid(); }
const Schema& Table::schema() const { return state_->version.metadata.layout().schema; }
Schema Table::SchemaAt(const Snapshot& snapshot) const {
  return state_->version.metadata.SchemaAt(snapshot.id);
}
const PartitionSpec& Table::spec() const { return state_->version.metadata.layout().spec; }
const Properties& Table::properties() const { return state_->version.metadata.properties(); }
const std::map<std::string, SnapshotId>& Table::refs() const {
  return state_->version.metadata.refs();
}
std::vector<const Snapshot*> Table::snapshots() const {
  return state_->version.metadata.snapshots();
}
const Snapshot* Table::current() const { return state_->version.metadata.current(); }
const Snapshot* Table::Find(SnapshotId id) const { return state_->version.metadata.Find(id); }

const Snapshot* Table::FindTag(const std::string& tag) const {
  return state_->version.metadata.FindTag(tag);
}

std::vector<DataFile> Table::Files(const Snapshot& snapshot) const {
  return ReadLiveFiles(*store(), state_->version.metadata.layout(), snapshot);
}

bool Table::RecallsRemovedValues(const Snapshot& snapshot) const {
  const auto keeps_values = [](const PartitionField& field) {
    return field.transform != Transform::kBucket;
  };
  return std::ranges::any_of(spec(), keeps_values) &&
         std::ranges::any_of(ReadManifestList(*store(), snapshot),
                             [](const Manifest& manifest) { return manifest.deleted.files > 0; });
}

void Table::VisitPaths(const std::function<bool(const std::string&)>& visit) const {
  for (const Snapshot* snapshot : snapshots()) {
    if (!visit(snapshot->manifest_list)) continue;
    for (const Manifest& manifest : ReadManifestList(*store(), *snapshot)) {
      if (!visit(manifest.path)) continue;
      for (const auto& entry :
           ReadLiveEntries(*store(), state_->version.metadata.layout(), manifest)) {
        visit(entry.file.path);
      }
    }
  }
}

void Table::RepairHint() { catalog()->Announce(state_->version); }

void Table::Commit(const SnapshotUpdate& update) {
  State& state = *state_;
  const Layout& layout = state.version.metadata.layout();
  if (!state.manifests) state.manifests = ManifestSet::Read(*store(), layout, current());
  ManifestSet base =
      update.base ? ManifestSet::Read(*store(), layout, Find(*update.base)) : *state.manifests;

  Snapshot snapshot = state.version.metadata.StartSnapshot();
  // Were the undone snapshots its ancestors, Java's expiry would delete the files that they
  // removed.
  if (update.base) snapshot.parent = update.base;
  ManifestSet manifests =
      base.WriteChild(*store(), layout, location() + "/metadata", update, snapshot);
  MetadataEdit edit = update.edit;
  if (!update.tag.empty()) edit.tags[update.tag] = snapshot.id;
  state.version = catalog()->Publish(state.version, std::move(snapshot), edit);
  state.manifests = std::move(manifests);
  try {
    RepairHint();
  } catch (const Error& error) {
    throw Error(
        ErrorKind::kCommitUnknown,
        std::string("the commit has landed, but readers may not see it yet: ") + error.what(),
        error.remedy());
  }
}

void Table::Edit(const MetadataEdit& edit) {
  if (catalog()->fences_on_any_edit()) {
    state_->version = catalog()->Publish(state_->version, std::nullopt, edit);
    RepairHint();
    return;
  }
  SnapshotUpdate update{.edit = edit, .keeps_rows = true};
  if (current() != nullptr) update.summary = current()->summary;
  std::erase_if(update.summary,
                [](const auto& entry) { return !entry.first.starts_with("headwater."); });
  Commit(update);
}

}  // namespace headwater::iceberg
