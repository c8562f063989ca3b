#include "iceberg/manifest.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <format>
#include <ranges>
#include <set>
#include <utility>

#include "base/error.h"
#include "iceberg/avro_fields.h"
#include "iceberg/transform.h"
#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

// Field ids, from the spec.
enum : int32_t {
  kStatus = 0,
  kSnapshotId = 1,
  kDataFile = 2,
  kSequenceNumber = 3,
  kFileSequenceNumber = 4,
  kFilePath = 100,
  kFileFormat = 101,
  kPartition = 102,
  kRecordCount = 103,
  kFileSize = 104,
  kKeyMetadata = 131,
  kSplitOffsets = 132,
  kSplitOffsetsElement = 133,
  kContent = 134,
  kEqualityIds = 135,
  kEqualityIdsElement = 136,
  kSortOrderId = 140,
  kFirstRowId = 142,
  kReferencedDataFile = 143,
  kContentOffset = 144,
  kContentSize = 145,
};

// A map from column to one of its metrics.
template <typename T>
struct MetricMap {
  std::string_view name;
  int32_t id;
  int32_t key_id;
  int32_t value_id;
  std::optional<T> ColumnMetrics::* metric;
};

constexpr std::array<MetricMap<int64_t>, 4> kCounts = {{
    {"column_sizes", 108, 117, 118, &ColumnMetrics::size_bytes},
    {"value_counts", 109, 119, 120, &ColumnMetrics::values},
    {"null_value_counts", 110, 121, 122, &ColumnMetrics::nulls},
    {"nan_value_counts", 137, 138, 139, &ColumnMetrics::nans},
}};
constexpr std::array<MetricMap<std::string>, 2> kBounds = {{
    {"lower_bounds", 125, 126, 127, &ColumnMetrics::lower},
    {"upper_bounds", 128, 129, 130, &ColumnMetrics::upper},
}};

std::vector<Type> PartitionTypes(const Layout& layout) {
  std::vector<Type> types;
  types.reserve(layout.spec.size());
  for (const PartitionField& field : layout.spec) types.push_back(ResultType(field, layout.schema));
  return types;
}

Json PartitionSchema(const Layout& layout) {
  Json fields = Json::array();
  std::set<std::string> names;
  for (const PartitionField& field : layout.spec) {
    std::string name = AvroName(field.name);
    while (!names.insert(name).second) name += '_';
    fields.push_back(AvroOptional(std::to_underlying(field.id), name,
                                  AvroType(ResultType(field, layout.schema), field.id)));
    if (name != field.name) fields.back()["iceberg-field-name"] = field.name;
  }
  return AvroRecord("r102", std::move(fields));
}

Json EntrySchema(const Layout& layout) {
  Json file = {
      AvroRequired(kContent, "content", "int"),
      AvroRequired(kFilePath, "file_path", "string"),
      AvroRequired(kFileFormat, "file_format", "string"),
      AvroRequired(kPartition, "partition", PartitionSchema(layout)),
      AvroRequired(kRecordCount, "record_count", "long"),
      AvroRequired(kFileSize, "file_size_in_bytes", "long"),
  };
  for (const auto& map : kCounts) {
    file.push_back(AvroOptional(map.id, map.name, AvroIntMap(map.key_id, map.value_id, "long")));
  }
  for (const auto& map : kBounds) {
    file.push_back(AvroOptional(map.id, map.name, AvroIntMap(map.key_id, map.value_id, "bytes")));
  }
  file.insert(file.end(),
              {AvroOptional(kKeyMetadata, "key_metadata", "bytes"),
               AvroOptional(kSplitOffsets, "split_offsets", AvroList(kSplitOffsetsElement, "long")),
               AvroOptional(kEqualityIds, "equality_ids", AvroList(kEqualityIdsElement, "int")),
               AvroOptional(kSortOrderId, "sort_order_id", "int")});
  if (layout.format_version >= 3) {
    file.insert(file.end(), {AvroOptional(kFirstRowId, "first_row_id", "long"),
                             AvroOptional(kReferencedDataFile, "referenced_data_file", "string"),
                             AvroOptional(kContentOffset, "content_offset", "long"),
                             AvroOptional(kContentSize, "content_size_in_bytes", "long")});
  }
  return AvroRecord(
      "manifest_entry",
      {AvroRequired(kStatus, "status", "int"), AvroOptional(kSnapshotId, "snapshot_id", "long"),
       AvroOptional(kSequenceNumber, "sequence_number", "long"),
       AvroOptional(kFileSequenceNumber, "file_sequence_number", "long"),
       AvroRequired(kDataFile, "data_file", AvroRecord("r2", std::move(file)))});
}

template <typename T>
void EncodeMetric(const MetricMap<T>& map, const DataFile& file, avro::Encoder& out) {
  auto known = file.metrics | std::views::filter([&map](const auto& column) {
                 return (column.second.*map.metric).has_value();
               });
  out.Present(true);
  out.Array(known, [&](const auto& column) {
    out.Long(std::to_underlying(column.first));
    if constexpr (std::is_same_v<T, int64_t>) {
      out.Long(*(column.second.*map.metric));
    } else {
      out.Bytes(*(column.second.*map.metric));
    }
  });
}

template <typename T>
void DecodeMetric(const MetricMap<T>& map, const avro::Datum& record, DataFile& file) {
  for (const avro::Datum& pair : record.Field(map.id).Items()) {
    auto& metric = file.metrics[static_cast<FieldId>(pair.Field(map.key_id).Long())].*map.metric;
    if constexpr (std::is_same_v<T, int64_t>) {
      metric = pair.Field(map.value_id).Long();
    } else {
      metric = pair.Field(map.value_id).Bytes();
    }
  }
}

void EncodeOptional(std::optional<int64_t> number, avro::Encoder& out) {
  if (out.Present(number.has_value())) out.Long(*number);
}

void EncodeNumbers(const std::vector<int64_t>& numbers, avro::Encoder& out) {
  if (out.Present(!numbers.empty())) out.Array(numbers, [&out](int64_t n) { out.Long(n); });
}

std::vector<int64_t> DecodeNumbers(const avro::Datum& list) {
  return list.Items() | std::views::transform(&avro::Datum::Long) | std::ranges::to<std::vector>();
}

void Encode(const ManifestEntry& entry, std::span<const Type> types, int format_version,
            avro::Encoder& out) {
  const bool inherits = entry.status == EntryStatus::kAdded;
  out.Long(std::to_underlying(entry.status));
  EncodeOptional(std::to_underlying(entry.snapshot), out);
  EncodeOptional(inherits ? std::nullopt : std::optional(entry.file.sequence_number), out);
  EncodeOptional(inherits ? std::nullopt : entry.file_sequence_number, out);

  const DataFile& file = entry.file;
  out.Long(std::to_underlying(file.content));
  out.Bytes(file.path);
  out.Bytes(file.vector ? "PUFFIN" : "PARQUET");
  for (const auto& [type, value] : std::views::zip(types, file.partition)) {
    EncodeValue(type, value, out);
  }
  out.Long(file.record_count);
  out.Long(file.size_bytes);
  for (const auto& map : kCounts) EncodeMetric(map, file, out);
  for (const auto& map : kBounds) EncodeMetric(map, file, out);
  out.Present(false);  // key_metadata
  EncodeNumbers(file.split_offsets, out);
  EncodeNumbers(entry.equality_ids, out);
  EncodeOptional(entry.sort_order_id, out);
  if (format_version < 3) return;
  EncodeOptional(file.first_row_id, out);
  if (out.Present(file.vector.has_value())) out.Bytes(file.vector->data_path);
  EncodeOptional(file.vector ? std::optional(file.vector->offset) : std::nullopt, out);
  EncodeOptional(file.vector ? std::optional(file.vector->size_bytes) : std::nullopt, out);
}

template <typename Enum>
Enum ToEnum(int64_t number, Enum last) {
  if (number < 0 || number > std::to_underlying(last)) {
    avro::FailMalformed("an entry's status or content is unknown");
  }
  return static_cast<Enum>(number);
}

DataFile DecodeFile(const avro::Datum& record, const PartitionSpec& spec,
                    std::span<const Type> types) {
  const std::string_view format = record.Field(kFileFormat).Bytes();
  const bool is_vector = format == "PUFFIN" || format == "puffin";
  if (!is_vector && format != "PARQUET" && format != "parquet") {
    FailUnsupported(std::format("the file format \"{}\"", format));
  }
  if (!record.Field(kKeyMetadata).is_null()) FailUnsupported("encryption");
  DataFile file{.content = ToEnum(OptionalLong(record.Field(kContent)).value_or(0),
                                  Content::kEqualityDeletes),
                .path = std::string(record.Field(kFilePath).Bytes()),
                .record_count = record.Field(kRecordCount).Long(),
                .size_bytes = record.Field(kFileSize).Long(),
                .split_offsets = DecodeNumbers(record.Field(kSplitOffsets)),
                .first_row_id = OptionalLong(record.Field(kFirstRowId))};
  if (is_vector) {
    file.vector = {std::string(record.Field(kReferencedDataFile).Bytes()),
                   record.Field(kContentOffset).Long(), record.Field(kContentSize).Long()};
  }
  for (const auto& [field, type] : std::views::zip(spec, types)) {
    file.partition.push_back(
        DecodeValue(type, record.Field(kPartition).Field(std::to_underlying(field.id))));
  }
  for (const auto& map : kCounts) DecodeMetric(map, record, file);
  for (const auto& map : kBounds) DecodeMetric(map, record, file);
  return file;
}

void Widen(FieldSummary& summary, const Type& type, const Value& value) {
  if (!value) {
    summary.contains_null = true;
    return;
  }
  if (!summary.lower || ValueLess(type, *value, *summary.lower)) summary.lower = value;
  if (!summary.upper || ValueLess(type, *summary.upper, *value)) summary.upper = value;
}

// Takes an entry into the manifest's counts, ranges and lowest sequence number.
void Describe(const ManifestEntry& entry, std::span<const Type> types, Manifest& manifest) {
  EntryCounts& counts = entry.status == EntryStatus::kAdded      ? manifest.added
                        : entry.status == EntryStatus::kExisting ? manifest.existing
                                                                 : manifest.deleted;
  ++counts.files;
  counts.rows += entry.file.record_count;
  if (entry.status == EntryStatus::kExisting) {
    manifest.min_sequence_number =
        std::min(manifest.min_sequence_number, entry.file.sequence_number);
  }
  for (size_t field = 0; field < types.size(); ++field) {
    Widen((*manifest.partitions)[field], types[field], entry.file.partition[field]);
  }
}

}  // namespace

Manifest WriteManifest(ObjectStore& store, const std::string& path, const Layout& layout,
                       const Snapshot& snapshot, std::span<const ManifestEntry> entries) {
  Assert(!entries.empty(), "a manifest has entries");
  Manifest manifest{.path = path,
                    .spec_id = layout.spec_id,
                    .holds_deletes = entries.front().file.content != Content::kData,
                    .sequence_number = snapshot.sequence_number,
                    .min_sequence_number = snapshot.sequence_number,
                    .added_by = snapshot.id,
                    .partitions = std::vector<FieldSummary>(layout.spec.size())};
  avro::FileWriter writer(ToText(EntrySchema(layout)),
                          {{"format-version", std::to_string(layout.format_version)},
                           {"content", manifest.holds_deletes ? "deletes" : "data"},
                           {"schema", ToText(SchemaToJson(layout.schema, layout.schema_id))},
                           {"schema-id", std::to_string(layout.schema_id)},
                           {"partition-spec", ToText(SpecToJson(layout.spec))},
                           {"partition-spec-id", std::to_string(layout.spec_id)}},
                          avro::Codec::kDeflate);
  const std::vector<Type> types = PartitionTypes(layout);
  for (const ManifestEntry& entry : entries) {
    Assert(entry.file.partition.size() == types.size(), "a file has each partition field");
    Assert((entry.file.content != Content::kData) == manifest.holds_deletes,
           "a manifest holds only data files or only delete files");
    Encode(entry, types, layout.format_version, writer.Append());
    Describe(entry, types, manifest);
  }
  const std::string bytes = std::move(writer).Finish();
  store.Put(path, bytes);
  manifest.size_bytes = std::ssize(bytes);
  return manifest;
}

std::vector<ManifestEntry> ReadLiveEntries(ObjectStore& store, const Layout& layout,
                                           const Manifest& manifest) {
  std::vector<ManifestEntry> entries;
  if (!manifest.has_live_files()) return entries;
  const std::vector<Type> types = PartitionTypes(layout);
  std::optional<int64_t> next_row_id = manifest.first_row_id;
  ReadAvro(store, manifest.path, manifest.size_bytes, [&](const avro::Datum& record) {
    const EntryStatus status = ToEnum(record.Field(kStatus).Long(), EntryStatus::kDeleted);
    if (status == EntryStatus::kDeleted) return;
    const avro::Datum& file = record.Field(kDataFile);
    ManifestEntry& entry = entries.emplace_back(
        ManifestEntry{.status = status,
                      .snapshot = SnapshotId{OptionalLong(record.Field(kSnapshotId))
                                                 .value_or(std::to_underlying(manifest.added_by))},
                      .file_sequence_number = OptionalLong(record.Field(kFileSequenceNumber)),
                      .file = DecodeFile(file, layout.spec, types),
                      .equality_ids = DecodeNumbers(file.Field(kEqualityIds)),
                      .sort_order_id = OptionalLong(file.Field(kSortOrderId))});
    entry.file.sequence_number =
        OptionalLong(record.Field(kSequenceNumber)).value_or(manifest.sequence_number);
    if (next_row_id && !entry.file.first_row_id) {
      entry.file.first_row_id = std::exchange(*next_row_id, *next_row_id + entry.file.record_count);
    }
    if (status == EntryStatus::kAdded && !entry.file_sequence_number) {
      entry.file_sequence_number = manifest.sequence_number;
    }
    if ((entry.file.content != Content::kData) != manifest.holds_deletes) {
      avro::FailMalformed("it mixes data files and delete files");
    }
  });
  return entries;
}

}  // namespace headwater::iceberg
