#include "iceberg/metadata.h"

#include <algorithm>
#include <chrono>
#include <format>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "iceberg/damage.h"
#include "iceberg/schema_json.h"
#include "iceberg/versions.h"

namespace headwater::iceberg {
namespace {

using std::chrono::milliseconds;

constexpr int32_t kLastIdOfNoPartitionField = 999;
constexpr int64_t kNoSnapshot = -1;

// The version of everything that Headwater keeps in a table beyond the spec.
constexpr const char* kFormatProperty = "headwater.format-version";
constexpr int kHeadwaterFormat = 1;

// The key's field ids in key order, joined by commas. Identifier fields have no order, and not
// every type may be one.
constexpr const char* kKeyProperty = "headwater.key-field-ids";

int64_t MillisAt(const Json& object, const char* key) {
  const int64_t millis = IntegerAt(object, key);
  if (millis < 0 || millis >= ToMillis(Timestamp::max())) {
    throw Error(ErrorKind::kInput, std::format("\"{}\" is out of range", key));
  }
  return millis;
}

// Writers say "none" by leaving the key out, by null or by -1.
std::optional<SnapshotId> SnapshotIdAt(const Json& object, const char* key) {
  if (!object.contains(key) || object.at(key).is_null()) return std::nullopt;
  const int64_t id = IntegerAt(object, key);
  return id == kNoSnapshot ? std::nullopt : std::optional(SnapshotId{id});
}

// An optional member, which is added, empty, if it is missing.
Json& Member(Json& object, const char* key, Json::value_t type) {
  Json& member = object[key];
  if (member.is_null()) member = Json(type);
  if (member.type() != type) {
    throw Error(ErrorKind::kInput, std::format("\"{}\" has the wrong type", key));
  }
  return member;
}

void AppendItem(std::string& items, std::string_view item) {
  items.append(items.empty() ? "" : ",").append(item);
}

void CheckHeadwaterFormat(const Properties& properties) {
  const auto found = properties.find(kFormatProperty);
  if (found != properties.end() && Json::parse(found->second).get<int64_t>() > kHeadwaterFormat) {
    throw Error(ErrorKind::kInput,
                std::format("a newer Headwater wrote this table ({} is {})", kFormatProperty,
                            found->second),
                "Upgrade Headwater.");
  }
}

std::vector<int> FindKey(const Schema& schema, const std::vector<FieldId>& ids) {
  std::vector<int> key;
  for (const FieldId id : ids) {
    const auto found = std::ranges::find(schema.fields, id, &Field::id);
    if (found == schema.fields.end()) FailUnsupported("dropping a column of the key");
    key.push_back(static_cast<int>(found - schema.fields.begin()));
  }
  return key;
}

Layout LayoutFromJson(const Json& document, const Properties& properties) {
  Layout layout{.format_version = document.at("format-version")};
  layout.schema_id = static_cast<int32_t>(IntegerAt(document, "current-schema-id"));
  const Json& schemas = document.at("schemas");
  const auto schema = std::find_if(schemas.begin(), schemas.end(), [&layout](const Json& json) {
    return IntegerAt(json, "schema-id") == layout.schema_id;
  });
  if (schema == schemas.end()) throw Error(ErrorKind::kInput, "the current schema is missing");
  layout.schema = SchemaFromJson(*schema);
  const Json key = properties.contains(kKeyProperty)
                       ? Json::parse("[" + properties.at(kKeyProperty) + "]")
                       : schema->value("identifier-field-ids", Json::array());
  layout.schema.key = FindKey(layout.schema, key);

  const Json& specs = document.at("partition-specs");
  if (specs.size() > 1) FailUnsupported("an evolved partition spec");
  layout.spec_id = static_cast<int32_t>(IntegerAt(specs.at(0), "spec-id"));
  layout.spec = SpecFromJson(specs.at(0).at("fields"), layout.schema);
  return layout;
}

Snapshot SnapshotFromJson(const Json& json) {
  return {.id = SnapshotId{IntegerAt(json, "snapshot-id")},
          .parent = SnapshotIdAt(json, "parent-snapshot-id"),
          .sequence_number = json.value("sequence-number", int64_t{0}),
          .time = Timestamp(milliseconds(MillisAt(json, "timestamp-ms"))),
          .manifest_list = json.at("manifest-list"),
          .summary = json.value("summary", Properties())};
}

}  // namespace

Json SnapshotToJson(const Snapshot& snapshot, int32_t schema_id) {
  Json json = {{"snapshot-id", snapshot.id},
               {"sequence-number", snapshot.sequence_number},
               {"timestamp-ms", ToMillis(snapshot.time)},
               {"manifest-list", snapshot.manifest_list},
               {"summary", snapshot.summary},
               {"schema-id", schema_id}};
  if (snapshot.parent) json["parent-snapshot-id"] = *snapshot.parent;
  if (snapshot.first_row_id) {
    json["first-row-id"] = *snapshot.first_row_id;
    json["added-rows"] = snapshot.added_rows;
  }
  return json;
}

std::pair<std::string, std::string> KeyProperty(const Schema& schema) {
  std::string key;
  for (const int column : schema.key) {
    AppendItem(key, std::to_string(std::to_underlying(schema.fields[column].id)));
  }
  return {kKeyProperty, key};
}

Properties PropertiesOf(const Definition& definition) {
  Properties properties = definition.properties;
  properties.insert(KeyProperty(definition.schema));
  properties[kFormatProperty] = std::to_string(kHeadwaterFormat);
  return properties;
}

Metadata Metadata::New(const std::string& location, const Definition& definition) {
  const Schema& schema = definition.schema;
  const PartitionSpec& spec = definition.spec;
  int32_t last_partition_id = kLastIdOfNoPartitionField;
  for (const PartitionField& field : spec) {
    last_partition_id = std::max(last_partition_id, std::to_underlying(field.id));
  }
  return Metadata(Json{
      {"format-version", definition.format_version},
      {"table-uuid", RandomUuid()},
      {"location", location},
      {"last-sequence-number", 0},
      {"last-updated-ms", ToMillis(Now())},
      {"last-column-id", HighestId(schema.fields)},
      {"schemas", Json::array({SchemaToJson(schema, 0)})},
      {"current-schema-id", 0},
      {"partition-specs", Json::array({{{"spec-id", 0}, {"fields", SpecToJson(spec)}}})},
      {"default-spec-id", 0},
      {"last-partition-id", last_partition_id},
      {"sort-orders", Json::array({{{"order-id", 0}, {"fields", Json::array()}}})},
      {"default-sort-order-id", 0},
      {"properties", PropertiesOf(definition)},
      {"current-snapshot-id", kNoSnapshot},
  });
}

Metadata Metadata::Parse(std::string_view text, const std::string& file) {
  try {
    return Metadata(Json::parse(text));
  } catch (const Json::parse_error&) {
    throw DamagedMetadata(file, "it is not valid JSON");
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // It starts with a code in brackets.
    throw DamagedMetadata(file, what.substr(what.find(' ') + 1));
  } catch (const Error& error) {
    throw AboutMetadata(file, error);
  }
}

Metadata::Metadata(Json document) : document_(std::move(document)) {
  if (const int64_t format = IntegerAt(document_, "format-version"); format != 2 && format != 3) {
    FailUnsupported(std::format("Iceberg format version {}", format));
  }
  properties_ = Member(document_, "properties", Json::value_t::object).get<Properties>();
  CheckHeadwaterFormat(properties_);
  ReadDefinition();
  last_sequence_number_ = IntegerAt(document_, "last-sequence-number");
  latest_ms_ = MillisAt(document_, "last-updated-ms");
  Member(document_, "metadata-log", Json::value_t::array);
  ReadSnapshots();
}

void Metadata::ReadDefinition() {
  shared_ = std::make_shared<Shared>(document_.at("location").get<std::string>(),
                                     document_.at("table-uuid").get<std::string>(),
                                     LayoutFromJson(document_, properties_));
  if (layout().format_version >= 3) document_.emplace("next-row-id", 0);
}

int32_t Metadata::last_field_id() const { return document_.at("last-column-id"); }

Schema Metadata::SchemaAt(SnapshotId id) const {
  const auto stored =
      std::ranges::find(snapshots_, id, [](auto& each) { return each->snapshot.id; });
  for (const Json& schema : document_.at("schemas")) {
    if (IntegerAt(schema, "schema-id") == (*stored)->schema_id) return SchemaFromJson(schema);
  }
  return {layout().schema.fields};
}

void Metadata::ReadSnapshots() {
  for (const Json& json : Member(document_, "snapshots", Json::value_t::array)) {
    snapshots_.push_back(std::make_shared<StoredSnapshot>(SnapshotFromJson(json), json.dump(),
                                                          json.value("schema-id", 0)));
    latest_ms_ = std::max(latest_ms_, ToMillis(snapshots_.back()->snapshot.time));
  }
  for (const Json& entry : Member(document_, "snapshot-log", Json::value_t::array)) {
    snapshot_log_.push_back(
        {MillisAt(entry, "timestamp-ms"), SnapshotId{IntegerAt(entry, "snapshot-id")}});
  }
  std::ranges::stable_sort(snapshots_, {},
                           [](const auto& stored) { return stored->snapshot.sequence_number; });
  document_.erase("snapshots");
  document_.erase("snapshot-log");

  current_ = SnapshotIdAt(document_, "current-snapshot-id");
  if (current_ && current() == nullptr) {
    throw Error(ErrorKind::kInput, "the current snapshot is missing");
  }
  for (const auto& [name, ref] : Member(document_, "refs", Json::value_t::object).items()) {
    if (name != "main") refs_[name] = SnapshotId{IntegerAt(ref, "snapshot-id")};
  }
}

std::string Metadata::Serialize() const {
  std::string text = ToText(document_);
  text.pop_back();
  text += R"(,"snapshots":[)";
  for (const auto& stored : snapshots_) {
    text.append(stored == snapshots_.front() ? "" : ",").append(stored->text);
  }
  text += R"(],"snapshot-log":[)";
  for (const LogEntry& entry : snapshot_log_) {
    std::format_to(std::back_inserter(text), R"({}{{"timestamp-ms":{},"snapshot-id":{}}})",
                   &entry == snapshot_log_.data() ? "" : ",", entry.millis,
                   std::to_underlying(entry.snapshot));
  }
  return text += "]}";
}

std::vector<const Snapshot*> Metadata::snapshots() const {
  std::vector<const Snapshot*> all;
  all.reserve(snapshots_.size());
  for (const auto& stored : snapshots_) all.push_back(&stored->snapshot);
  return all;
}

const Snapshot* Metadata::current() const { return current_ ? Find(*current_) : nullptr; }

const Snapshot* Metadata::Find(SnapshotId id) const {
  for (const auto& stored : snapshots_ | std::views::reverse) {
    if (stored->snapshot.id == id) return &stored->snapshot;
  }
  return nullptr;
}

const Snapshot* Metadata::FindTag(const std::string& tag) const {
  const auto found = refs_.find(tag);
  return found == refs_.end() ? nullptr : Find(found->second);
}

Snapshot Metadata::StartSnapshot() const {
  return {.id = SnapshotId{RandomId()},
          .parent = current_,
          .sequence_number = last_sequence_number_ + 1,
          .time = Timestamp(milliseconds(std::max(ToMillis(Now()), latest_ms_ + 1))),
          .first_row_id = layout().format_version >= 3
                              ? std::optional(IntegerAt(document_, "next-row-id"))
                              : std::nullopt};
}

Metadata Metadata::With(std::optional<Snapshot> snapshot, const MetadataEdit& edit,
                        const std::string& file) const {
  Metadata next = *this;
  next.latest_ms_ = std::max(ToMillis(snapshot ? snapshot->time : Now()), latest_ms_ + 1);
  Json& log = next.document_["metadata-log"];
  log.push_back({{"timestamp-ms", document_["last-updated-ms"]}, {"metadata-file", file}});
  while (std::ssize(log) > Versions::kKept) log.erase(0);
  next.document_["last-updated-ms"] = next.latest_ms_;
  if (snapshot) next.Append(*std::move(snapshot));
  next.Apply(edit);
  if (edit.schema || edit.format_version) next.Redefine(edit);
  return next;
}

void Metadata::Append(Snapshot snapshot) {
  if (snapshot.first_row_id)
    document_["next-row-id"] = *snapshot.first_row_id + snapshot.added_rows;
  current_ = snapshot.id;
  last_sequence_number_ = snapshot.sequence_number;
  document_["last-sequence-number"] = snapshot.sequence_number;
  document_["current-snapshot-id"] = snapshot.id;
  document_["refs"]["main"].update({{"snapshot-id", snapshot.id}, {"type", "branch"}});
  snapshot_log_.push_back({latest_ms_, snapshot.id});
  std::string text = ToText(SnapshotToJson(snapshot, layout().schema_id));
  snapshots_.push_back(
      std::make_shared<StoredSnapshot>(std::move(snapshot), std::move(text), layout().schema_id));
}

void Metadata::Redefine(const MetadataEdit& edit) {
  if (edit.format_version) document_["format-version"] = *edit.format_version;
  if (edit.schema) {
    // A wide table's schemas would outweigh the rest, so only those of snapshots stay.
    auto& schemas = document_["schemas"].get_ref<Json::array_t&>();
    int32_t id = 0;
    for (const Json& schema : schemas) id = std::max(id, schema.at("schema-id").get<int32_t>() + 1);
    std::erase_if(schemas, [&](const Json& schema) {
      return !std::ranges::contains(snapshots_, IntegerAt(schema, "schema-id"),
                                    &StoredSnapshot::schema_id);
    });
    schemas.push_back(SchemaToJson(*edit.schema, id));
    document_["current-schema-id"] = id;
    document_["last-column-id"] = std::max(last_field_id(), HighestId(edit.schema->fields));
  }
  ReadDefinition();
}

void Metadata::Apply(const MetadataEdit& edit) {
  for (const auto& [tag, snapshot] : edit.tags) {
    Assert(tag != "main", "the main branch is not used as a tag");
    if (snapshot) {
      Assert(Find(*snapshot) != nullptr, "a tag names a snapshot that is kept");
      document_["refs"][tag].update({{"snapshot-id", *snapshot}, {"type", "tag"}});
      refs_[tag] = *snapshot;
    } else {
      document_["refs"].erase(tag);
      refs_.erase(tag);
    }
  }
  for (const auto& [name, value] : edit.properties) {
    properties_.erase(name);
    if (value) properties_.emplace(name, *value);
  }
  document_["properties"] = properties_;

  std::set<SnapshotId> expired = edit.expired;
  if (current_) expired.erase(*current_);
  for (const SnapshotId named : refs_ | std::views::values) expired.erase(named);
  std::erase_if(snapshots_, [&](const auto& each) { return expired.contains(each->snapshot.id); });
  std::erase_if(snapshot_log_,
                [&](const LogEntry& each) { return expired.contains(each.snapshot); });
}

}  // namespace headwater::iceberg
