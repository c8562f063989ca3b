#include "iceberg/rest_requests.h"

#include <algorithm>
#include <ranges>

#include "iceberg/schema_json.h"
#include "iceberg/versions.h"

namespace headwater::iceberg {
namespace {

Json SetRef(const std::string& name, const char* type, SnapshotId snapshot) {
  return {{"action", "set-snapshot-ref"},
          {"ref-name", name},
          {"type", type},
          {"snapshot-id", snapshot}};
}

Json AssertRef(const std::string& name, const Snapshot* snapshot) {
  return {{"type", "assert-ref-snapshot-id"},
          {"ref", name},
          {"snapshot-id", snapshot != nullptr ? Json(snapshot->id) : Json()}};
}

void AddSnapshotEdits(const Metadata& base, const MetadataEdit& edit, Json& updates) {
  std::map<std::string, SnapshotId> refs = base.refs();
  for (const auto& [tag, snapshot] : edit.tags) {
    refs.erase(tag);
    if (snapshot) refs[tag] = *snapshot;
    updates.push_back(snapshot ? SetRef(tag, "tag", *snapshot)
                               : Json{{"action", "remove-snapshot-ref"}, {"ref-name", tag}});
  }
  std::set<SnapshotId> expired = edit.expired;
  for (const SnapshotId named : refs | std::views::values) expired.erase(named);
  // One each, since older servers take no more.
  for (const SnapshotId id : expired) {
    updates.push_back({{"action", "remove-snapshots"}, {"snapshot-ids", Json::array({id})}});
  }
}

void AddDefinitionEdits(const Metadata& base, const MetadataEdit& edit, Json& updates) {
  for (const auto& [name, value] : edit.properties) {
    updates.push_back(
        value ? Json{{"action", "set-properties"}, {"updates", Properties{{name, *value}}}}
              : Json{{"action", "remove-properties"}, {"removals", Json::array({name})}});
  }
  if (edit.schema) {
    updates.push_back(
        {{"action", "add-schema"},
         {"schema", SchemaToJson(*edit.schema, base.layout().schema_id + 1)},
         {"last-column-id", std::max(base.last_field_id(), HighestId(edit.schema->fields))}});
    updates.push_back({{"action", "set-current-schema"}, {"schema-id", -1}});
  }
  if (edit.format_version) {
    updates.push_back(
        {{"action", "upgrade-format-version"}, {"format-version", *edit.format_version}});
  }
}

}  // namespace

Json CreateRequest(const std::string& name, const std::string& location,
                   const Definition& definition) {
  Properties properties = PropertiesOf(definition);
  properties["format-version"] = std::to_string(definition.format_version);
  properties["write.metadata.delete-after-commit.enabled"] = "true";
  properties["write.metadata.previous-versions-max"] = std::to_string(Versions::kKept);
  Json request = {{"name", name},
                  {"schema", SchemaToJson(definition.schema, 0)},
                  {"partition-spec", {{"spec-id", 0}, {"fields", SpecToJson(definition.spec)}}},
                  {"stage-create", false},
                  {"properties", properties}};
  if (!location.empty()) request["location"] = location;
  return request;
}

Json CommitRequest(const TableName& name, const Metadata& base, const Snapshot& snapshot,
                   const MetadataEdit& edit) {
  const Json requirements = Json::array(
      {{{"type", "assert-table-uuid"}, {"uuid", base.uuid()}},
       {{"type", "assert-current-schema-id"}, {"current-schema-id", base.layout().schema_id}},
       AssertRef("main", base.current())});
  Json updates = Json::array({{{"action", "add-snapshot"},
                               {"snapshot", SnapshotToJson(snapshot, base.layout().schema_id)}},
                              SetRef("main", "branch", snapshot.id)});
  AddSnapshotEdits(base, edit, updates);
  AddDefinitionEdits(base, edit, updates);
  return {{"identifier", {{"namespace", Json::array({name.schema})}, {"name", name.name}}},
          {"requirements", requirements},
          {"updates", updates}};
}

}  // namespace headwater::iceberg
