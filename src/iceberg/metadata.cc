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

constexpr int kIcebergFormat = 2;
constexpr int32_t kLastIdOfNoPartitionField = 999;
constexpr int64_t kNoSnapshot = -1;

// The version of everything that Headwater keeps in a table beyond the spec.
constexpr const char* kFormatProperty = "headwater.format-version";
constexpr int kHeadwaterFormat = 1;

// The key's field ids in key order, joined by commas. Identifier fields have no order, and not
// every type may be one.
constexpr const char* kKeyProperty = "headwater.key-field-ids";

int64_t Millis(Timestamp time) {
  return std::chrono::floor<milliseconds>(time.time_since_epoch()).count();
}

int64_t MillisAt(const Json& object, const char* key) {
  const int64_t millis = IntegerAt(object, key);
  if (millis < 0 || millis >= Millis(Timestamp::max())) {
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

int32_t HighestId(const std::vector<Field>& fields) {
  int32_t highest = 0;
  for (const Field& field : fields) {
    Assert(field.id != FieldId{}, "field ids are assigned before a table is created");
    highest = std::max({highest, std::to_underlying(field.id), HighestId(field.type.children)});
  }
  return highest;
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
  Layout layout;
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

Json SnapshotToJson(const Snapshot& snapshot, int32_t schema_id) {
  Json json = {{"snapshot-id", snapshot.id},
               {"sequence-number", snapshot.sequence_number},
               {"timestamp-ms", Millis(snapshot.time)},
               {"manifest-list", snapshot.manifest_list},
               {"summary", snapshot.summary},
               {"schema-id", schema_id}};
  if (snapshot.parent) json["parent-snapshot-id"] = *snapshot.parent;
  return json;
}

}  // namespace

Metadata Metadata::New(const std::string& location, const Schema& schema, const PartitionSpec& spec,
                       const Properties& properties) {
  std::string key;
  for (const int column : schema.key) {
    AppendItem(key, std::to_string(std::to_underlying(schema.fields[column].id)));
  }
  Properties all_properties = properties;
  all_properties[kKeyProperty] = key;
  all_properties[kFormatProperty] = std::to_string(kHeadwaterFormat);

  int32_t last_partition_id = kLastIdOfNoPartitionField;
  for (const PartitionField& field : spec) {
    last_partition_id = std::max(last_partition_id, std::to_underlying(field.id));
  }
  return Metadata(Json{
      {"format-version", kIcebergFormat},
      {"table-uuid", RandomUuid()},
      {"location", location},
      {"last-sequence-number", 0},
      {"last-updated-ms", Millis(Now())},
      {"last-column-id", HighestId(schema.fields)},
      {"schemas", Json::array({SchemaToJson(schema, 0)})},
      {"current-schema-id", 0},
      {"partition-specs", Json::array({{{"spec-id", 0}, {"fields", SpecToJson(spec)}}})},
      {"default-spec-id", 0},
      {"last-partition-id", last_partition_id},
      {"sort-orders", Json::array({{{"order-id", 0}, {"fields", Json::array()}}})},
      {"default-sort-order-id", 0},
      {"properties", all_properties},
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
  if (const int64_t format = IntegerAt(document_, "format-version"); format != kIcebergFormat) {
    FailUnsupported(std::format("Iceberg format version {}", format));
  }
  const auto properties = Member(document_, "properties", Json::value_t::object).get<Properties>();
  CheckHeadwaterFormat(properties);
  definition_ = std::make_shared<Definition>(document_.at("location").get<std::string>(),
                                             document_.at("table-uuid").get<std::string>(),
                                             LayoutFromJson(document_, properties), properties);
  last_sequence_number_ = IntegerAt(document_, "last-sequence-number");
  latest_ms_ = MillisAt(document_, "last-updated-ms");
  Member(document_, "metadata-log", Json::value_t::array);
  ReadSnapshots();
}

void Metadata::ReadSnapshots() {
  for (const Json& json : Member(document_, "snapshots", Json::value_t::array)) {
    snapshots_.push_back(std::make_shared<StoredSnapshot>(SnapshotFromJson(json), json.dump()));
    latest_ms_ = std::max(latest_ms_, Millis(snapshots_.back()->snapshot.time));
  }
  for (const Json& entry : Member(document_, "snapshot-log", Json::value_t::array)) {
    AppendItem(snapshot_log_, entry.dump());
  }
  document_.erase("snapshots");
  document_.erase("snapshot-log");

  current_ = SnapshotIdAt(document_, "current-snapshot-id");
  if (current_ && current() == nullptr) {
    throw Error(ErrorKind::kInput, "the current snapshot is missing");
  }
  for (const auto& [name, ref] : Member(document_, "refs", Json::value_t::object).items()) {
    if (ref.at("type") == "tag") tags_[name] = SnapshotId{IntegerAt(ref, "snapshot-id")};
  }
}

std::string Metadata::Serialize() const {
  std::string text = ToText(document_);
  text.pop_back();
  text += R"(,"snapshots":[)";
  for (const auto& stored : snapshots_) {
    text.append(stored == snapshots_.front() ? "" : ",").append(stored->text);
  }
  text.append(R"(],"snapshot-log":[)").append(snapshot_log_).append("]}");
  return text;
}

const Snapshot* Metadata::current() const { return current_ ? Find(*current_) : nullptr; }

const Snapshot* Metadata::Find(SnapshotId id) const {
  for (const auto& stored : snapshots_ | std::views::reverse) {
    if (stored->snapshot.id == id) return &stored->snapshot;
  }
  return nullptr;
}

const Snapshot* Metadata::FindTag(const std::string& tag) const {
  const auto found = tags_.find(tag);
  return found == tags_.end() ? nullptr : Find(found->second);
}

Snapshot Metadata::StartSnapshot() const {
  return {.id = SnapshotId{RandomId()},
          .parent = current_,
          .sequence_number = last_sequence_number_ + 1};
}

Metadata Metadata::With(Snapshot snapshot, const std::string& tag, const std::string& file) const {
  Assert(tag != "main", "the main branch is not used as a tag");
  Metadata next = *this;
  next.current_ = snapshot.id;
  next.last_sequence_number_ = snapshot.sequence_number;
  next.latest_ms_ = std::max(Millis(Now()), latest_ms_ + 1);
  snapshot.time = Timestamp(milliseconds(next.latest_ms_));

  Json& document = next.document_;
  Json& log = document["metadata-log"];
  log.push_back({{"timestamp-ms", document["last-updated-ms"]}, {"metadata-file", file}});
  while (std::ssize(log) > Versions::kKept) log.erase(0);
  document["last-updated-ms"] = next.latest_ms_;
  document["last-sequence-number"] = snapshot.sequence_number;
  document["current-snapshot-id"] = snapshot.id;
  document["refs"]["main"].update({{"snapshot-id", snapshot.id}, {"type", "branch"}});
  if (!tag.empty()) {
    document["refs"][tag].update({{"snapshot-id", snapshot.id}, {"type", "tag"}});
    next.tags_[tag] = snapshot.id;
  }

  AppendItem(next.snapshot_log_,
             ToText({{"timestamp-ms", next.latest_ms_}, {"snapshot-id", snapshot.id}}));
  std::string text = ToText(SnapshotToJson(snapshot, layout().schema_id));
  next.snapshots_.push_back(std::make_shared<StoredSnapshot>(std::move(snapshot), std::move(text)));
  return next;
}

}  // namespace headwater::iceberg
