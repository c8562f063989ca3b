#include "iceberg/manifest_list.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "iceberg/avro_fields.h"
#include "iceberg/damage.h"

namespace headwater::iceberg {
namespace {

// Field ids, from the spec.
enum : int32_t {
  kPath = 500,
  kLength = 501,
  kSpecId = 502,
  kAddedSnapshotId = 503,
  kAddedFiles = 504,
  kExistingFiles = 505,
  kDeletedFiles = 506,
  kPartitions = 507,
  kPartitionsElement = 508,
  kContainsNull = 509,
  kLowerBound = 510,
  kUpperBound = 511,
  kAddedRows = 512,
  kExistingRows = 513,
  kDeletedRows = 514,
  kSequenceNumber = 515,
  kMinSequenceNumber = 516,
  kContent = 517,
  kContainsNan = 518,
  kFirstRowId = 520,
};

// Nothing else would show that a list was cut between two blocks, and so lost part of the table.
constexpr const char* kCountKey = "headwater.manifest-count";

std::string ListSchema(bool has_row_ids) {
  const Json summary = AvroRecord("r508", {AvroRequired(kContainsNull, "contains_null", "boolean"),
                                           AvroOptional(kContainsNan, "contains_nan", "boolean"),
                                           AvroOptional(kLowerBound, "lower_bound", "bytes"),
                                           AvroOptional(kUpperBound, "upper_bound", "bytes")});
  Json fields = {
      AvroRequired(kPath, "manifest_path", "string"),
      AvroRequired(kLength, "manifest_length", "long"),
      AvroRequired(kSpecId, "partition_spec_id", "int"),
      AvroRequired(kContent, "content", "int"),
      AvroRequired(kSequenceNumber, "sequence_number", "long"),
      AvroRequired(kMinSequenceNumber, "min_sequence_number", "long"),
      AvroRequired(kAddedSnapshotId, "added_snapshot_id", "long"),
      AvroRequired(kAddedFiles, "added_files_count", "int"),
      AvroRequired(kExistingFiles, "existing_files_count", "int"),
      AvroRequired(kDeletedFiles, "deleted_files_count", "int"),
      AvroRequired(kAddedRows, "added_rows_count", "long"),
      AvroRequired(kExistingRows, "existing_rows_count", "long"),
      AvroRequired(kDeletedRows, "deleted_rows_count", "long"),
      AvroOptional(kPartitions, "partitions", AvroList(kPartitionsElement, summary)),
  };
  if (has_row_ids) fields.push_back(AvroOptional(kFirstRowId, "first_row_id", "long"));
  return AvroRecord("manifest_file", fields).dump();
}

void Encode(const Manifest& manifest, avro::Encoder& out) {
  out.Bytes(manifest.path);
  out.Long(manifest.size_bytes);
  out.Long(manifest.spec_id);
  out.Long(manifest.holds_deletes ? 1 : 0);
  out.Long(manifest.sequence_number);
  out.Long(manifest.min_sequence_number);
  out.Long(std::to_underlying(manifest.added_by));
  const auto all_counts = {manifest.added, manifest.existing, manifest.deleted};
  for (const EntryCounts& counts : all_counts) out.Long(counts.files);
  for (const EntryCounts& counts : all_counts) out.Long(counts.rows);
  if (!out.Present(manifest.partitions.has_value())) return;
  out.Array(*manifest.partitions, [&out](const FieldSummary& summary) {
    out.Boolean(summary.contains_null);
    out.Present(true);
    out.Boolean(false);  // No partition field is a float, so none is NaN.
    if (out.Present(summary.lower.has_value())) out.Bytes(*summary.lower);
    if (out.Present(summary.upper.has_value())) out.Bytes(*summary.upper);
  });
}

Value DecodeBound(const avro::Datum& datum) {
  return datum.is_null() ? std::nullopt : Value(datum.Bytes());
}

Manifest Decode(const avro::Datum& record) {
  const auto counts = [&record](int32_t files, int32_t rows) {
    return EntryCounts{record.Field(files).Long(), record.Field(rows).Long()};
  };
  Manifest manifest{
      .path = std::string(record.Field(kPath).Bytes()),
      .size_bytes = record.Field(kLength).Long(),
      .spec_id = static_cast<int32_t>(record.Field(kSpecId).Long()),
      .holds_deletes = OptionalLong(record.Field(kContent)) == 1,
      .sequence_number = OptionalLong(record.Field(kSequenceNumber)).value_or(0),
      .min_sequence_number = OptionalLong(record.Field(kMinSequenceNumber)).value_or(0),
      .added_by = SnapshotId{record.Field(kAddedSnapshotId).Long()},
      .added = counts(kAddedFiles, kAddedRows),
      .existing = counts(kExistingFiles, kExistingRows),
      .deleted = counts(kDeletedFiles, kDeletedRows),
      .first_row_id = OptionalLong(record.Field(kFirstRowId))};
  if (record.Field(kPartitions).is_null()) return manifest;
  manifest.partitions.emplace();
  for (const avro::Datum& summary : record.Field(kPartitions).Items()) {
    manifest.partitions->push_back({.contains_null = summary.Field(kContainsNull).Boolean(),
                                    .lower = DecodeBound(summary.Field(kLowerBound)),
                                    .upper = DecodeBound(summary.Field(kUpperBound))});
  }
  return manifest;
}

}  // namespace

void WriteManifestList(ObjectStore& store, const Snapshot& snapshot,
                       std::span<const Manifest* const> manifests) {
  static const std::string schema_2 = ListSchema(/*has_row_ids=*/false);
  static const std::string schema_3 = ListSchema(/*has_row_ids=*/true);
  const bool has_row_ids = snapshot.first_row_id.has_value();
  const auto text = [](SnapshotId id) { return std::to_string(std::to_underlying(id)); };
  avro::Header header = {{"format-version", has_row_ids ? "3" : "2"},
                         {"snapshot-id", text(snapshot.id)},
                         {"parent-snapshot-id", snapshot.parent.transform(text).value_or("null")},
                         {"sequence-number", std::to_string(snapshot.sequence_number)},
                         {kCountKey, std::to_string(manifests.size())}};
  if (has_row_ids) header["first-row-id"] = std::to_string(*snapshot.first_row_id);
  avro::FileWriter writer(has_row_ids ? schema_3 : schema_2, header, avro::Codec::kDeflate);
  for (const Manifest* manifest : manifests) {
    avro::Encoder& out = writer.Append();
    Encode(*manifest, out);
    if (has_row_ids && out.Present(manifest->first_row_id.has_value()))
      out.Long(*manifest->first_row_id);
  }
  store.Put(snapshot.manifest_list, std::move(writer).Finish());
}

std::vector<Manifest> ReadManifestList(ObjectStore& store, const Snapshot& snapshot) {
  std::vector<Manifest> manifests;
  const avro::Header header =
      ReadAvro(store, snapshot.manifest_list, std::nullopt,
               [&manifests](const avro::Datum& record) { manifests.push_back(Decode(record)); });
  const auto count = header.find(kCountKey);
  if (count != header.end() && count->second != std::to_string(manifests.size())) {
    throw DamagedMetadata(snapshot.manifest_list, "it is cut short");
  }
  return manifests;
}

}  // namespace headwater::iceberg
